// The calls that start and end MPI. They are replaced only to check the ABI and to report.
#include "mpi/status.hpp"
#include "preload/entry.hpp"

using allfold::preload::start;

ALLFOLD_REPLACES int MPI_Init(int* argc, char*** argv) {
  start();
  return allfold::preload::after_init(PMPI_Init(argc, argv));
}

ALLFOLD_REPLACES int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  start();
  return allfold::preload::after_init(PMPI_Init_thread(argc, argv, required, provided));
}

ALLFOLD_REPLACES int MPI_Finalize() {
  int rank = -1;
  if (start().report && allfold::mpi::world_is_running()) PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int status = PMPI_Finalize();
  // Only now, as the program's attribute destructors may have made more calls.
  if (rank == 0) allfold::preload::print_report();
  return status;
}
