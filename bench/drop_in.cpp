// Times MPI's names against its PMPI_ ones, under `allfold run`. docs/benchmarks.md has the method.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <vector>

// `SIDE(Barrier)` is the drop-in's function or the MPI's own, as `is_ours` says.
#define SIDE(name) (is_ours ? MPI_##name : PMPI_##name)

namespace {

using Clock = std::chrono::steady_clock;
using Step = std::function<void(bool is_ours)>;

const MPI_Comm world = MPI_COMM_WORLD;
int rank = 0;
int ranks = 0;

double seconds_of(const Step& step, bool is_ours, int repeats) {
  PMPI_Barrier(world);
  const Clock::time_point began = Clock::now();
  for (int repeat = 0; repeat < repeats; ++repeat) step(is_ours);
  double seconds = std::chrono::duration<double>{Clock::now() - began}.count() / repeats;
  PMPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, world);
  return seconds;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Prints the medians of samples taken in turns, and gives how many times as fast ours is.
double compare(const char* name, long size, const Step& step) {
  seconds_of(step, true, 1);
  const double estimate = seconds_of(step, false, 2);
  const int repeats = static_cast<int>(std::clamp(2e-3 / estimate, 1.0, 2000.0));
  std::array<std::vector<double>, 2> times;
  std::vector<double> ratios;
  for (int sample = 0; sample < (estimate > 0.02 ? 5 : 15); ++sample) {
    for (const bool is_ours : {false, true})
      times[is_ours ? 1 : 0].push_back(seconds_of(step, is_ours, repeats));
    ratios.push_back(times[0].back() / times[1].back());
  }
  if (rank == 0) {
    std::printf("%-12s %10ld  MPI %12.3f us  Allfold %12.3f us  %5.2fx\n", name, size,
                median(times[0]) * 1e6, median(times[1]) * 1e6, median(ratios));
  }
  return median(ratios);
}

void require(bool holds) {
  if (holds) return;
  std::fprintf(stderr, "drop_in_bench: a result is wrong\n");
  MPI_Abort(world, 1);
}

/// Each side has buffers of its own, so that neither pays for where the other left the lines.
struct Buffers {
  explicit Buffers(std::size_t count)
      : inputs{std::vector<float>(count), std::vector<float>(count)}, outputs{inputs} {}

  const float* in(bool is_ours) {
    std::vector<float>& input = inputs[is_ours ? 1 : 0];
    std::ranges::fill(input, value = static_cast<float>(++steps % 1000));
    return input.data();
  }
  float* out(bool is_ours) { return outputs[is_ours ? 1 : 0].data(); }

  std::array<std::vector<float>, 2> inputs;
  std::array<std::vector<float>, 2> outputs;
  long steps = 0;
  float value = 0;
};

/// From 8 B to 64 MiB in each call, or for each peer. `call` gets the floats in one block.
void sweep(const char* name, int blocks, int factor,
           const std::function<void(bool is_ours, const float*, float*, int)>& call) {
  double logarithms = 0;
  double worst = INFINITY;
  int sizes = 0;
  for (long bytes = 8; bytes <= 64 << 20; bytes *= 2, ++sizes) {
    const int count = static_cast<int>(bytes / 4);
    const std::size_t length = static_cast<std::size_t>(count) * blocks;
    Buffers buffers{length};
    const std::array inputs{buffers.in(false), buffers.in(true)};
    const double ratio = compare(name, bytes, [&](bool is_ours) {
      call(is_ours, inputs[is_ours ? 1 : 0], buffers.out(is_ours), count);
    });
    require(buffers.out(true)[length - 1] == buffers.value * static_cast<float>(factor));
    logarithms += std::log(ratio);
    worst = std::min(worst, ratio);
  }
  if (rank == 0)
    std::printf("%-12s geometric mean %.2fx, worst %.2fx\n", name, std::exp(logarithms / sizes),
                worst);
}

void time_iallreduces(const char* name, int in_flight) {
  sweep(name, in_flight, ranks, [=](bool is_ours, const float* in, float* out, int count) {
    std::array<MPI_Request, 4> requests{};
    for (long call = 0; call < in_flight; ++call)
      SIDE(Iallreduce)(in + call * count, out + call * count, count, MPI_FLOAT, MPI_SUM, world,
                       &requests[call]);
    for (int call = 0; call < in_flight; ++call) SIDE(Wait)(&requests[call], MPI_STATUS_IGNORE);
  });
}

void time_alltoallv() {
  std::vector<int> counts(ranks);
  std::vector<int> starts(ranks);
  sweep("alltoallv", ranks, 1, [&](bool is_ours, const float* in, float* out, int count) {
    for (int peer = 0; peer < ranks; ++peer) starts[peer] = peer * (counts[peer] = count);
    SIDE(Alltoallv)(in, counts.data(), starts.data(), MPI_FLOAT, out, counts.data(), starts.data(),
                    MPI_FLOAT, world);
  });
}

/// The size that is printed is the number of allreduces between the dup and the free.
void time_short_lives() {
  for (const int calls : {0, 1, 2, 4, 8, 16, 33, 100, 1000}) {
    compare("dup", calls, [=](bool is_ours) {
      MPI_Comm copy = MPI_COMM_NULL;
      SIDE(Comm_dup)(world, &copy);
      for (int call = 0, one = 1, total = 0; call < calls; ++call) {
        SIDE(Allreduce)(&one, &total, 1, MPI_INT, MPI_SUM, copy);
        require(total == ranks);
      }
      SIDE(Comm_free)(&copy);
    });
  }
}

/// 1,000 requests, of which the size that is printed are allreduces and the rest receives.
void time_waitany() {
  constexpr int count = 1000;
  std::vector<MPI_Request> requests(count);
  std::vector<int> results(count);
  for (const int collectives : {0, 1, 100, count}) {
    compare("waitany", collectives, [&](bool is_ours) {
      for (int at = 0; at < count; ++at) {
        at < count - collectives
            ? MPI_Irecv(&results[at], 1, MPI_INT, (rank + 1) % ranks, 0, world, &requests[at])
            : SIDE(Iallreduce)(&ranks, &results[at], 1, MPI_INT, MPI_MAX, world, &requests[at]);
      }
      for (int at = collectives; at < count; ++at)
        MPI_Send(&ranks, 1, MPI_INT, (rank + ranks - 1) % ranks, 0, world);
      for (int done = 0, index = 0; done < count; ++done) {
        SIDE(Waitany)(count, requests.data(), &index, MPI_STATUS_IGNORE);
        require(results[index] == ranks);
      }
    });
  }
}

/// How much of a 64 MiB allreduce is hidden behind as much computing.
void time_overlap() {
  constexpr int count = 16 << 20;
  Buffers buffers{count};
  const float* in = buffers.in(true);
  for (const bool is_ours : {false, true}) {
    const auto time = [&](bool reduces, long rounds) {
      std::vector<double> samples(3);
      for (double& sample : samples) {
        sample = seconds_of(
            [&](bool /*unused*/) {
              MPI_Request request = MPI_REQUEST_NULL;
              if (reduces)
                SIDE(Iallreduce)(in, buffers.out(true), count, MPI_FLOAT, MPI_SUM, world, &request);
              volatile double root = 2;
              for (long round = 0; round < rounds; ++round) root = std::sqrt(root + 1);
              SIDE(Wait)(&request, MPI_STATUS_IGNORE);
            },
            is_ours, 1);
      }
      return median(samples);
    };
    const double alone = time(true, 0);
    const auto rounds = static_cast<long>(1e7 * alone / time(false, 10'000'000));
    const double computing = time(false, rounds);
    const double both = time(true, rounds);
    require(buffers.out(true)[count - 1] == buffers.value * static_cast<float>(ranks));
    if (rank == 0) {
      std::printf("overlap      %-8s alone %.3f s, computing %.3f s, both %.3f s: %.0f%% hidden\n",
                  is_ours ? "Allfold" : "MPI", alone, computing, both,
                  100 * (alone + computing - both) / alone);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string_view> names(argv + 1, argv + argc);
  const auto wants = [&](std::string_view name) { return std::ranges::count(names, name) != 0; };
  const auto runs = [&](std::string_view name) { return names.empty() || wants(name); };
  int level = 0;
  MPI_Init_thread(&argc, &argv, wants("overlap") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &ranks);

  if (runs("allreduce")) {
    sweep("allreduce", 1, ranks, [](bool is_ours, const float* in, float* out, int count) {
      SIDE(Allreduce)(in, out, count, MPI_FLOAT, MPI_SUM, world);
    });
  }
  if (runs("iallreduce")) time_iallreduces("iallreduce", 1);
  if (runs("iallreduce4")) time_iallreduces("iallreduce4", 4);
  if (runs("alltoall")) {
    sweep("alltoall", ranks, 1, [](bool is_ours, const float* in, float* out, int count) {
      SIDE(Alltoall)(in, count, MPI_FLOAT, out, count, MPI_FLOAT, world);
    });
  }
  if (runs("alltoallv")) time_alltoallv();
  if (runs("barrier")) compare("barrier", 0, [](bool is_ours) { SIDE(Barrier)(world); });
  if (runs("dup")) time_short_lives();
  if (runs("waitany")) time_waitany();
  if (wants("overlap")) time_overlap();
  return MPI_Finalize();
}
