// What the drop-in adds to calls that it passes on. docs/benchmarks.md has its figures.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <vector>

namespace {

/// The functions under test, by one of their two names.
struct Functions {
  decltype(&MPI_Allreduce) allreduce;
  decltype(&MPI_Bcast) bcast;
  decltype(&MPI_Scan) scan;
  decltype(&MPI_Iallreduce) iallreduce;
  decltype(&MPI_Wait) wait;
};

const std::array<Functions, 2> sides{{
    {PMPI_Allreduce, PMPI_Bcast, PMPI_Scan, PMPI_Iallreduce, PMPI_Wait},
    {MPI_Allreduce, MPI_Bcast, MPI_Scan, MPI_Iallreduce, MPI_Wait},
}};

constexpr int samples = 2000;
/// With three untimed calls, still too few for a communicator to be set up.
constexpr int calls_per_sample = 28;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Nanoseconds for one `step` on the slowest rank, on a communicator that is still young.
template <class Step>
double sample(const Functions& side, const Step& step) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm);
  for (int call = 0; call < 3; ++call) step(side, comm);
  PMPI_Barrier(comm);
  const auto begin = std::chrono::steady_clock::now();
  for (int call = 0; call < calls_per_sample; ++call) step(side, comm);
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - begin;
  double each = time.count() / calls_per_sample;
  PMPI_Allreduce(MPI_IN_PLACE, &each, 1, MPI_DOUBLE, MPI_MAX, comm);
  MPI_Comm_free(&comm);
  return each;
}

template <class Step>
void compare(const char* name, const Step& step) {
  std::vector<double> native;
  std::vector<double> extra;
  std::vector<double> ratio;
  for (int pair = 0; pair < samples; ++pair) {
    std::array<double, 2> times{};
    for (const int side : {pair % 2, 1 - pair % 2}) times[side] = sample(sides[side], step);
    native.push_back(times[0]);
    extra.push_back(times[1] - times[0]);
    ratio.push_back(times[1] / times[0]);
  }
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0) return;
  std::printf("%-32s native %8.0f ns  extra %+6.0f ns  ratio %.3f\n", name, median(native),
              median(extra), median(ratio));
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const double in = 1;
  double out = 0;
  for (const MPI_Op op : {MPI_SUM, MPI_MAX}) {
    const bool adds = op == MPI_SUM;
    compare(adds ? "allreduce, sum" : "allreduce, max", [&](const Functions& mpi, MPI_Comm comm) {
      mpi.allreduce(&in, &out, 1, MPI_DOUBLE, op, comm);
    });
    compare(adds ? "iallreduce and wait, sum" : "iallreduce and wait, max",
            [&](const Functions& mpi, MPI_Comm comm) {
              MPI_Request request = MPI_REQUEST_NULL;
              mpi.iallreduce(&in, &out, 1, MPI_DOUBLE, op, comm, &request);
              mpi.wait(&request, MPI_STATUS_IGNORE);
            });
  }
  compare("bcast",
          [&](const Functions& mpi, MPI_Comm comm) { mpi.bcast(&out, 1, MPI_DOUBLE, 0, comm); });
  compare("scan", [&](const Functions& mpi, MPI_Comm comm) {
    mpi.scan(&in, &out, 1, MPI_DOUBLE, MPI_SUM, comm);
  });
  compare("wait on a null request", [](const Functions& mpi, MPI_Comm /*comm*/) {
    MPI_Request request = MPI_REQUEST_NULL;
    mpi.wait(&request, MPI_STATUS_IGNORE);
  });
  return MPI_Finalize();
}
