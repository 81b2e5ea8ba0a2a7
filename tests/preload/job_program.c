/* An MPI program for jobs that not everything in them knows of. Its argument names a scenario. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

/* The rounds are enough to earn a set-up. */
static int sums_are_right(MPI_Comm comm, int expected) {
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  int is_right = 1;
  for (int round = 0; round < 40; ++round) {
    const int one = 1;
    int total = 0;
    MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, comm);
    is_right &= total == expected;
    MPI_Bcast(&total, 1, spaced, 0, comm);
  }
  MPI_Type_free(&spaced);
  return is_right;
}

static int spawn(char** argv) {
  MPI_Comm others = MPI_COMM_NULL;
  MPI_Comm all = MPI_COMM_NULL;
  MPI_Comm_get_parent(&others);
  const int is_child = others != MPI_COMM_NULL;
  if (!is_child) {
    MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others,
                   MPI_ERRCODES_IGNORE);
  }
  MPI_Intercomm_merge(others, is_child, &all);
  const int is_right = sums_are_right(all, 2);
  MPI_Comm_free(&all);
  MPI_Comm_disconnect(&others);
  return is_right;
}

static void add_spaced(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)type;
  for (int at = 0; at < 2 * *count; at += 2) ((int*)inout)[at] += ((const int*)in)[at];
}

/* Results that the drop-in would put in place in MPI_Wait, and order with MPI_Get. */
static int deferred(int rank, int ranks) {
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Op add = MPI_OP_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  MPI_Op_create(add_spaced, 1, &add);
  const int ones[4] = {1, 0, 1, 0};
  int totals[4] = {0};
  MPI_Iallreduce(ones, totals, 2, spaced, add, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Op_free(&add);
  MPI_Type_free(&spaced);

  int* cell = NULL;
  int seen = 0;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&cell, &window);
  *cell = 0;
  MPI_Win_fence(0, window);
  for (int round = 0; round < 40; ++round) {
    MPI_Accumulate(ones, 1, MPI_INT, (rank + 1) % ranks, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(0, window);
  }
  MPI_Get(&seen, 1, MPI_INT, (rank + 1) % ranks, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  return totals[2] == ranks && seen == 40;
}

/* On MPICH, MPI_COMM_SELF follows the world's handler until it is given one. */
static int errors_still_return(void) {
  MPI_Datatype pair = MPI_DATATYPE_NULL;
  MPI_Op add = MPI_OP_NULL;
  int cells[4] = {0};
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  MPI_Op_create(add_spaced, 1, &add);
  MPI_Reduce_local(cells, cells + 2, 1, pair, add);
  MPI_Op_free(&add);
  MPI_Type_free(&pair);
  return MPI_Type_contiguous(-1, MPI_INT, &pair) != MPI_SUCCESS;
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int is_right = strcmp(argv[1], "spawn") == 0 ? spawn(argv)
                       : strcmp(argv[1], "handler") == 0
                           ? errors_still_return()
                           : sums_are_right(MPI_COMM_WORLD, ranks) &&
                                 (strcmp(argv[1], "late") == 0 || deferred(rank, ranks));
  if (strcmp(argv[1], "late") == 0) {
    /* Rank 1 stays, so that rank 0's last call does not meet its farewell. */
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_MAX, copy);
    usleep(rank == 0 ? 400000 : 200000);
    MPI_Comm_free(&copy);
  }
  MPI_Finalize();
  return !is_right;
}
