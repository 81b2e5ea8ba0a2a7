#pragma once

#include <cstdint>

#include "allfold/communicator.hpp"
#include "core/collective.hpp"
#include "request.hpp"

namespace allfold::python {

/// An MPI_Comm, as mpi4py gives it.
using Handle = std::uintptr_t;

/// One thread's use of a communicator, for one collective. It refuses what would abort in MPI.
class Turn {
 public:
  explicit Turn(Handle handle);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  [[nodiscard]] const Communicator& comm() const { return comm_; }

  /// Gives `call` the communicator in the form for `timing`, without the GIL. A blocking call gives
  /// None once it has committed its output, and any other a request.
  nanobind::object run(Timing timing, Operand& input, Operand& output, const auto& call) const {
    if (timing == Timing::persistent) {
      input.refresh();
      output.refresh();
    }
    Request request;
    {
      const nanobind::gil_scoped_release unlocked;
      if (timing == Timing::blocking) {
        call(comm_);
      } else {
        request = call(timing == Timing::persistent ? comm_.persistent() : comm_.nonblocking());
      }
    }
    if (timing == Timing::blocking) return output.commit(), nanobind::none();
    return nanobind::cast(PendingCall{std::move(input), std::move(output), std::move(request),
                                      timing == Timing::nonblocking});
  }

 private:
  Communicator comm_;
};

void require_running_mpi();

/// Adds what Python needs to tell whether mpi4py uses the MPI of this build.
void bind_library(nanobind::module_& module);

}  // namespace allfold::python
