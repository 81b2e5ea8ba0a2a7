#include <mpi.h>

/* Adds 100 to the other rank's first cell, in a window that Fortran made. */
void add_in_c(const MPI_Fint* win) {
  static const MPI_Fint hundred = 100;
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Accumulate(&hundred, 1, MPI_INTEGER, 1 - rank, 0, 1, MPI_INTEGER, MPI_SUM, MPI_Win_f2c(*win));
}
