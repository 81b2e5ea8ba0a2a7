#pragma once

#include <mpi.h>

#include "mpi/cached_handle.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {

/// A communicator of this process alone whose errors return, to try calls that may fail. Null
/// without a world.
///
/// Swapping the handler of one of the program's would not do. Other threads would see that, and on
/// MPICH a communicator follows the world's handler only until it is given one.
inline MPI_Comm private_self() {
  static constinit CachedHandle<MPI_Comm> cached;
  if (!world_is_running()) return MPI_COMM_NULL;
  return cached.get([] {
    MPI_Comm comm = MPI_COMM_NULL;
    check(PMPI_Comm_split(MPI_COMM_SELF, 0, 0, &comm));
    check(PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
    return comm;
  });
}

}  // namespace allfold::mpi
