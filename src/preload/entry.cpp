#include "preload/entry.hpp"

#include <cstdlib>
#include <new>

#include "kernels/target.hpp"
#include "mpi/status.hpp"

namespace allfold::preload {
namespace {

/// Where an error goes when its call has no communicator. MPI 4 moved that from the world to self,
/// and MPICH still honours a handler that was set on the world alone.
MPI_Comm fallback_communicator() {
  if (!mpi::world_is_running()) return MPI_COMM_NULL;
  if (MPI_VERSION < 4) return MPI_COMM_WORLD;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  PMPI_Comm_get_errhandler(MPI_COMM_SELF, &handler);
  const bool is_default = handler == MPI_ERRORS_ARE_FATAL;
  PMPI_Errhandler_free(&handler);
  return is_default ? MPI_COMM_WORLD : MPI_COMM_SELF;
}

void call_handler(MPI_Comm comm, int status) {
  const bool is_built_in = comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF;
  if (is_built_in && !mpi::world_is_running()) std::_Exit(EXIT_FAILURE);
  if (comm == MPI_COMM_NULL || comm == MPI_Comm{}) comm = fallback_communicator();
  if (comm != MPI_COMM_NULL) PMPI_Comm_call_errhandler(comm, status);
}

/// Gives the current exception's status, and hands it to `handler` unless MPI has done so.
int raise(std::string_view function, FunctionRef<void(int)> handler) {
  const auto announce = [&](int status, const char* message) {
    // An error class has no room for the cause, and programs compare the status with the class.
    fmt::print(stderr, "allfold: {}: {}\n", function, message);
    handler(status);
    return status;
  };
  try {
    throw;
  } catch (const mpi::MpiError& error) {
    return error.was_raised() ? error.status() : announce(error.status(), error.what());
  } catch (const Error& error) {
    return announce(mpi::error_class(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return announce(MPI_ERR_NO_MEM, "out of memory");
  }
}

}  // namespace

const Settings& check_and_load_settings() {
  try {
    kernels::active_target();
    return settings();
  } catch (const std::exception& error) {
    fmt::print(stderr, "allfold: {}\n", error.what());
    std::_Exit(EXIT_FAILURE);
  }
}

int raise_current_error(std::string_view function, MPI_Comm comm) {
  return raise(function, [comm](int status) { call_handler(comm, status); });
}

int raise_current_window_error(std::string_view function, MPI_Win win) {
  return raise(function, [win](int status) { PMPI_Win_call_errhandler(win, status); });
}

}  // namespace allfold::preload
