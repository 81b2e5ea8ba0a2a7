#pragma once

#include <mpi.h>

#include "allfold/export.hpp"
#include "core/settings.hpp"
#include "core/sizes.hpp"
#include "mpi/communicator_state.hpp"
#include "preload/report.hpp"
#include "preload/standing.hpp"

/// Defines a function that takes the place of MPI's.
#define ALLFOLD_REPLACES extern "C" ALLFOLD_API

namespace allfold::preload {

/// Reads the settings, or ends the process with a message.
const Settings& check_and_load_settings();

[[gnu::always_inline]] inline const Settings& start() {
  static const Settings& loaded = check_and_load_settings();
  return loaded;
}

/// Hands the current exception to the error handler of `comm`, and gives the status to return.
int raise_current_error(std::string_view function, MPI_Comm comm);

/// The same for a call on a window, which is known to be valid.
int raise_current_window_error(std::string_view function, MPI_Win win);

/// The body of every replaced function. `call` does the work and says who has done it.
template <class Call>
[[gnu::always_inline]] inline int serve(Function function, MPI_Comm comm, const Call& call) {
  const Settings& active = start();
  try {
    const mpi::Reason route = call();
    if (active.report) record(function, route);
    return MPI_SUCCESS;
  } catch (...) {
    return raise_current_error(name_of(function), comm);
  }
}

/// Begins every counted call. Gives whether the caller must pass it on untouched.
template <class Arguments>
[[gnu::always_inline]] inline bool is_switched_off(Function function, MPI_Comm comm,
                                                   const Arguments& arguments) {
  if (start().report) [[unlikely]]
    begin_call(function, comm, Arguments{arguments});
  return standing_of(function) != mpi::Reason::served;
}

/// Runs a set-up or its like, whose time the report shows under `name`.
inline void do_own_work(std::string_view name, FunctionRef<void()> work) {
  start().report ? record_own_work(name, work) : work();
}

/// Whether some process of the communicator may lack the drop-in. The MPI must then get each call
/// untouched, as even a forwarded one may differ from the program's.
inline bool reaches_another_job(MPI_Comm comm) {
  return !mpi::CommunicatorState::of(comm).is_within_job();
}

/// Counts a call that is passed on for `reason`, and gives its status back.
[[gnu::always_inline]] inline int passed_on(Function function, mpi::Reason reason, int status) {
  if (start().report) record(function, reason, status);
  return status;
}

}  // namespace allfold::preload
