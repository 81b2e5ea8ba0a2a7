/* An MPI program that knows nothing of Allfold. Its argument names a scenario. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static int rank, ranks, last_error;

static void check(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "rank %d, line %d: %s is false\n", rank, line, text);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Both MPIs take a top bit for a sign, and Open MPI saturates narrow sums. */
static void check_unsigned_arithmetic(MPI_Comm comm) {
  enum { count = 200 };
  int size = 0;
  MPI_Comm_size(comm, &size);
  unsigned long largest = rank == 0 ? 1UL << 63 : 1;
  unsigned char bytes[count];
  memset(bytes, 200, sizeof bytes);
  MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_UNSIGNED_LONG, MPI_MAX, comm);
  MPI_Allreduce(MPI_IN_PLACE, bytes, count, MPI_UNSIGNED_CHAR, MPI_SUM, comm);
  CHECK(largest == 1UL << 63);
  CHECK(bytes[0] == (unsigned char)(200 * size) && bytes[count - 1] == bytes[0]);
}

static void sums(void) {
  const int one = 1;
  int total = 0;
  check_unsigned_arithmetic(MPI_COMM_WORLD);
  MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Reduce_local(&one, &total, 1, MPI_INT, MPI_SUM);
  CHECK(total == ranks + 1);
}

static void nonblocking(void) {
  int total = 1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK(total == ranks * ranks);
}

static void short_lived(void) {
  for (int round = 0; round < 10; ++round) {
    MPI_Comm copy = MPI_COMM_NULL;
    // Duplicates are served at once, and from then on so is whatever has the same ranks.
    round == 7 ? MPI_Comm_dup(MPI_COMM_WORLD, &copy) : MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &copy);
    check_unsigned_arithmetic(copy);
    MPI_Comm_free(&copy);
  }
}

/* More communicators in use at once than Allfold keeps shared memory for. */
static void many_communicators(void) {
  enum { count = 70 };
  MPI_Comm copies[count];
  for (int index = 0; index < count; ++index) {
    MPI_Comm_dup(MPI_COMM_WORLD, &copies[index]);
    for (int round = 0; round < 20; ++round) check_unsigned_arithmetic(copies[index]);
  }
  for (int index = 0; index < count; ++index) MPI_Comm_free(&copies[index]);
}

static void no_shared_memory(void) {
  const struct rlimit tiny = {4096, RLIM_INFINITY};
  if (rank == ranks - 1) CHECK(setrlimit(RLIMIT_FSIZE, &tiny) == 0);
  sums();
}

static void intercommunicator(void) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm both = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0, rank, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == 0 ? 1 : 0, 0, &both);
  const unsigned long own = rank == 1 ? 1UL << 63 : 5;
  unsigned long remote = 0;
  MPI_Allreduce(&own, &remote, 1, MPI_UNSIGNED_LONG, MPI_MAX, both);
  CHECK(remote == (rank == 0 ? 1UL << 63 : 5));
  MPI_Comm_free(&both);
  MPI_Comm_free(&half);
}

static void note_error(MPI_Comm* comm, int* code, ...) {
  (void)comm;
  MPI_Error_class(*code, &last_error);
}

static int raised(int status, int expected) {
  const int handled = last_error;
  last_error = MPI_SUCCESS;
  MPI_Error_class(status, &status);
  return status == expected && handled == expected;
}

static void errors(void) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(note_error, &handler);
  MPI_Comm_set_errhandler(world, handler);
  MPI_Errhandler_free(&handler);
  double in = 1;
  double out = 2;
  CHECK(raised(MPI_Allreduce(NULL, &out, 1, MPI_DOUBLE, MPI_SUM, world), MPI_ERR_BUFFER));
  CHECK(raised(MPI_Allreduce(&out, &out, 2, MPI_FLOAT, MPI_SUM, world), MPI_ERR_BUFFER));
  CHECK(raised(MPI_Allreduce(&in, &out, -1, MPI_DOUBLE, MPI_SUM, world), MPI_ERR_COUNT));
  CHECK(raised(MPI_Allreduce(&in, &out, 1, MPI_DATATYPE_NULL, MPI_SUM, world), MPI_ERR_TYPE));
  CHECK(raised(MPI_Allreduce(&in, &out, 1, MPI_DOUBLE, MPI_BOR, world), MPI_ERR_OP));
  CHECK(raised(MPI_Allreduce(&in, &out, 1, MPI_DOUBLE, MPI_REPLACE, world), MPI_ERR_OP));
  CHECK(raised(MPI_Allreduce(&in, &out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_NULL), MPI_ERR_COMM));
  CHECK(raised(MPI_Reduce_local(&in, &out, 1, MPI_DOUBLE, MPI_MINLOC), MPI_ERR_OP));
  MPI_Request request = MPI_REQUEST_NULL;
  CHECK(raised(MPI_Iscan(NULL, &out, 1, MPI_DOUBLE, MPI_SUM, world, &request), MPI_ERR_BUFFER));
  CHECK(raised(MPI_Iscan(&in, &out, -1, MPI_DOUBLE, MPI_SUM, world, &request), MPI_ERR_COUNT));
  CHECK(raised(MPI_Iscan(&in, &out, 1, MPI_DOUBLE, MPI_BOR, world, &request), MPI_ERR_OP));
  CHECK(raised(MPI_Ireduce(&in, &out, 1, MPI_DOUBLE, MPI_SUM, 9, world, &request), MPI_ERR_ROOT));
  CHECK(out == 2 && request == MPI_REQUEST_NULL);
  sums();
}

static void fatal_error(void) { MPI_Allreduce(NULL, NULL, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); }

static const struct {
  const char* name;
  void (*run)(void);
} scenarios[] = {
    {"sums", sums},
    {"nonblocking", nonblocking},
    {"short_lived", short_lived},
    {"many_communicators", many_communicators},
    {"no_shared_memory", no_shared_memory},
    {"intercommunicator", intercommunicator},
    {"errors", errors},
    {"fatal_error", fatal_error},
};

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int found = 0;
  for (size_t index = 0; argc == 2 && index < sizeof scenarios / sizeof scenarios[0]; ++index) {
    if (strcmp(argv[1], scenarios[index].name) != 0) continue;
    scenarios[index].run();
    found = 1;
  }
  CHECK(found);
  return MPI_Finalize();
}
