#pragma once

#include <mpi.h>

#include "core/error.hpp"

namespace allfold::mpi {

/// An error code from the underlying MPI.
class MpiError : public Error {
 public:
  MpiError(int status, bool was_raised);

  [[nodiscard]] int status() const { return status_; }
  /// Whether MPI has already called the user's error handler for it.
  [[nodiscard]] bool was_raised() const { return was_raised_; }

 private:
  int status_;
  bool was_raised_;
};

/// For a call on one of the user's handles.
inline void check(int status) {
  if (status != MPI_SUCCESS) throw MpiError{status, true};
}

/// For a call on a communicator whose errors return to us.
inline void check_private(int status) {
  if (status != MPI_SUCCESS) throw MpiError{status, false};
}

/// The MPI error class that stands for `code`.
int error_class(ErrorCode code);

/// Throws unless the world model of MPI is between MPI_Init and MPI_Finalize.
void require_world();

bool world_is_running();

}  // namespace allfold::mpi
