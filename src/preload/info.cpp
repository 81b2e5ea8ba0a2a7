// The calls that give a communicator info keys. An MPI may drop the keys that it does not know.
#include "mpi/compression/policy.hpp"
#include "preload/entry.hpp"

namespace allfold::preload {
namespace {

int take_keys(const char* function, MPI_Comm comm, MPI_Info info) {
  try {
    mpi::compression::apply_info(comm, info);
    return MPI_SUCCESS;
  } catch (...) {
    return raise_current_error(function, comm);
  }
}

}  // namespace

ALLFOLD_REPLACES int MPI_Comm_set_info(MPI_Comm comm, MPI_Info info) {
  start();
  const int status = PMPI_Comm_set_info(comm, info);
  return status == MPI_SUCCESS ? take_keys("MPI_Comm_set_info", comm, info) : status;
}

ALLFOLD_REPLACES int MPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm) {
  start();
  int status = PMPI_Comm_dup_with_info(comm, info, newcomm);
  if (status != MPI_SUCCESS) return status;
  status = take_keys("MPI_Comm_dup_with_info", *newcomm, info);
  if (status != MPI_SUCCESS) PMPI_Comm_free(newcomm);
  return status;
}

}  // namespace allfold::preload
