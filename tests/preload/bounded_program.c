// An MPI program that knows nothing of Allfold. Rank 0 prints the largest error of each call.
// Its arguments are info keys and values for a duplicate of the world.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { long_count = 70000, short_count = 1000, gap = 5 };
static const float fill = -999;
static float input[long_count], output[long_count];
static int rank, ranks;

// Multiples of 2^-16, whose sums are exact.
static float value(int owner, int index) { return (float)(index % 5000 + owner + 1) / 65536; }

static void print_error(const char* name, int count, int owners) {
  double worst = 0;
  for (int index = gap + 1; index < count; ++index) {
    double exact = 0;
    for (int owner = 0; owner < owners; ++owner) exact += value(ranks - 1 - owner, index);
    worst = fmax(worst, fabs(output[index] - exact));
  }
  if (rank == 0) printf("%s %.9g\n", name, worst);
}

static void print_gap(const char* name) {
  if (rank == 0) printf("%s_gap %.9g\n", name, output[gap]);
  output[gap] = 0;
}

static void reduce(MPI_Comm comm) {
  MPI_Allreduce(input, output, short_count, MPI_FLOAT, MPI_SUM, comm);
  print_error("short", short_count, ranks);
  print_gap("short");
  MPI_Request request;
  MPI_Iallreduce(input, output, short_count, MPI_FLOAT, MPI_SUM, comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  print_gap("nonblocking");
  MPI_Allreduce(input, output, long_count, MPI_FLOAT, MPI_SUM, comm);
  print_error("long", long_count, ranks);
  print_gap("long");
  MPI_Allreduce(input, output, short_count, MPI_FLOAT, MPI_MAX, comm);
  print_gap("max");
  memcpy(output, input, sizeof output);
  MPI_Allreduce(MPI_IN_PLACE, output, long_count, MPI_INT, MPI_MAX, comm);
  print_error("integers", long_count, 1);
}

static void move(MPI_Comm comm) {
  memcpy(output, input, sizeof output);
  MPI_Bcast(output, long_count, MPI_FLOAT, ranks - 1, comm);
  print_error("bcast", long_count, 1);
  memcpy(output, input, sizeof output);
  MPI_Bcast(output, rank == 0 ? (int)sizeof output : long_count, rank == 0 ? MPI_PACKED : MPI_FLOAT,
            ranks - 1, comm);
  print_error("packed", long_count, 1);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int index = 0; index < long_count; ++index) input[index] = value(rank, index);
  if (rank == ranks - 1) input[gap] = fill;

  MPI_Info info;
  MPI_Info_create(&info);
  for (int word = 1; word + 1 < argc; word += 2) {
    MPI_Info_set(info, argv[word],
                 strcmp(argv[word + 1], "by_rank") != 0 ? argv[word + 1]
                 : rank == 0                            ? "1"
                                                        : "2");
  }
  MPI_Comm comm;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm) == MPI_SUCCESS) {
    reduce(comm);
    move(comm);
    MPI_Comm_free(&comm);
  }
  MPI_Allreduce(input, output, long_count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  print_error("world", long_count, ranks);
  MPI_Info_free(&info);
  return MPI_Finalize();
}
