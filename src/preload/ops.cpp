// Replaced to learn which ops take large counts, and to keep an op that a request still needs.
#include "mpi/user_ops.hpp"
#include "preload/entry.hpp"

ALLFOLD_REPLACES int MPI_Op_free(MPI_Op* op) { return allfold::mpi::free_op(op); }

#ifdef ALLFOLD_HAS_LARGE_COUNTS
ALLFOLD_REPLACES int MPI_Op_create_c(MPI_User_function_c* user_fn, int commute, MPI_Op* op) {
  const int status = PMPI_Op_create_c(user_fn, commute, op);
  if (status == MPI_SUCCESS) allfold::mpi::note_large_op(*op);
  return status;
}
#endif
