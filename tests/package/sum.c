/* A plain MPI program for two ranks, which fails unless its sums are right. */
#include <mpi.h>

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  double values[2] = {1, 2};
  MPI_Request request;
  MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Iallreduce(MPI_IN_PLACE, values, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return values[0] != 4 || values[1] != 8;
}
