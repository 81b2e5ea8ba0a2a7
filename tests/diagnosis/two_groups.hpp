#pragma once

#include <mpi.h>

namespace allfold::testing {

/// An intercommunicator between the world's first rank and the others.
inline MPI_Comm join_two_groups() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm both = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? 0 : 1, 0, &group);
  MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, rank == 0 ? 1 : 0, 0, &both);
  MPI_Comm_free(&group);
  return both;
}

}  // namespace allfold::testing
