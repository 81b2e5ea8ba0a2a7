// Replaced to learn which ops take large counts, and to keep an op that a request still needs.
#include "mpi/user_ops.hpp"
#include "preload/entry.hpp"

namespace allfold::preload {

ALLFOLD_REPLACES int MPI_Op_free(MPI_Op* op) {
  try {
    return mpi::free_op(op);
  } catch (...) {
    return raise_current_error("MPI_Op_free", MPI_COMM_NULL);
  }
}

#ifdef ALLFOLD_HAS_LARGE_COUNTS
ALLFOLD_REPLACES int MPI_Op_create_c(MPI_User_function_c* user_fn, int commute, MPI_Op* op) {
  try {
    const int status = PMPI_Op_create_c(user_fn, commute, op);
    if (status == MPI_SUCCESS) mpi::note_large_op(*op);
    return status;
  } catch (...) {
    return raise_current_error("MPI_Op_create_c", MPI_COMM_NULL);
  }
}
#endif

}  // namespace allfold::preload
