// The drop-in's one-sided calls beside the MPI's own. docs/benchmarks.md says how to run it.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "window_sides.hpp"
#include "window_workloads.hpp"

namespace window_bench {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Open MPI 4.1 allocates 6 bytes for each MPI_SHORT_INT and writes 8, which wrecks the heap.
bool pads_allocations = false;

/// In seconds. A size is left out if the one before predicts that the MPI would take longer.
constexpr double longest_call = 1;

struct Settings {
  std::vector<std::string> filters;  ///< A case's name must have all these words.
  bool is_one_way = false;           ///< Only rank 1 is an origin.
};

struct Sample {
  double seconds;  ///< For one epoch, on the slower rank.
  double elapsed;  ///< With the preparation and the check.
  bool is_right;
};

Sample take_sample(const Side& side, Sync sync, const Workload& workload) {
  const auto began = Clock::now();
  workload.reset(side);
  side.line_up(sync);
  const auto before = Clock::now();
  for (int round = 0; round < workload.rounds(); ++round) {
    side.open(sync);
    if (side.is_origin) workload.issue(side, round);
    side.close(sync);
  }
  const Seconds timed = Clock::now() - before;
  side.settle(sync);
  const bool is_right = workload.is_right(side);
  std::array worst{timed.count() / workload.rounds(), Seconds{Clock::now() - began}.count(),
                   is_right ? 0.0 : 1.0};
  PMPI_Allreduce(MPI_IN_PLACE, worst.data(), worst.size(), MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return {worst[0], worst[1], worst[2] == 0};
}

struct Series {
  std::vector<double> seconds;
  bool is_right = true;

  [[nodiscard]] double median() {
    std::ranges::sort(seconds);
    return seconds[(seconds.size() - 1) / 2];
  }
};

/// The sides take turns. One whose calls are very slow stops early, after a single one if need be.
std::array<Series, 2> race(const std::array<Side, 2>& sides, Sync sync, const Workload& workload) {
  constexpr double budget = 0.025;
  constexpr double patience = 0.15;
  constexpr int least_samples = 4;
  constexpr int most_samples = 201;
  pads_allocations = workload.has_padding();
  std::array<Series, 2> series;
  std::array<double, 2> spent{};
  for (int turn = 0; turn < most_samples; ++turn) {
    if (turn >= least_samples && spent[0] + spent[1] > 2 * budget) break;
    for (std::size_t at = 0; at < sides.size(); ++at) {
      if (spent[at] > patience) continue;
      const Sample sample = take_sample(sides[at], sync, workload);
      if (turn == 1) series[at].seconds.clear();  // The first was a warm-up.
      series[at].seconds.push_back(sample.seconds);
      series[at].is_right &= sample.is_right;
      spent[at] += sample.elapsed;
    }
  }
  return series;
}

double target_of(Flavor flavor, Sync sync, Work work) {
  if (flavor == Flavor::allocate && work == Work::short_int) return 20;
  if (flavor == Flavor::allocate && work == Work::strided) return 15;
  if (flavor == Flavor::create && sync == Sync::fence) {
    if (work == Work::doubles) return 4;
    if (work == Work::short_int) return 100;
    if (work == Work::strided) return 25;
  }
  return 0.9;
}

struct Tally {
  int met = 0;
  int missed = 0;
  int wrong = 0;
};

/// One line: a work at each of its sizes.
void run_line(const std::string& name, const std::array<Side, 2>& sides, Flavor flavor, Sync sync,
              Work work, const Settings& settings, Tally& tally) {
  std::vector<double> ratios;
  double native_seconds_per_byte = 0;
  for (const Size& size : sizes_of(work)) {
    const std::string label = name + " " + size.name;
    const auto is_in_label = [&](const std::string& filter) {
      return (" " + label + " ").find(" " + filter + " ") != std::string::npos;
    };
    if (!std::ranges::all_of(settings.filters, is_in_label)) continue;
    const auto bytes = static_cast<double>(size.bytes);
    if (native_seconds_per_byte * bytes > longest_call) {
      if (sides[0].rank == 0) std::printf("  %-36s left out: the MPI is too slow\n", label.c_str());
      continue;
    }
    auto [native, ours] = race(sides, sync, Workload{work, size.bytes});
    native_seconds_per_byte = native.median() / bytes;
    ratios.push_back(native.median() / ours.median());
    tally.wrong += ours.is_right ? 0 : 1;
    if (sides[0].rank != 0) continue;
    std::printf("  %-36s %11.2f %11.2f %8.2fx%s%s\n", label.c_str(), native.median() * 1e6,
                ours.median() * 1e6, ratios.back(), native.is_right ? "" : "  (the MPI is wrong)",
                ours.is_right ? "" : "  ALLFOLD IS WRONG");
  }
  if (ratios.empty()) return;
  double logarithms = 0;
  for (const double ratio : ratios) logarithms += std::log(ratio);
  const double mean = std::exp(logarithms / static_cast<double>(ratios.size()));
  const double target = target_of(flavor, sync, work);
  ++(mean >= target ? tally.met : tally.missed);
  if (sides[0].rank != 0) return;
  const auto [least, most] = std::ranges::minmax(ratios);
  std::printf("%-32s geometric mean %.2fx (%.2f to %.2f), target %gx: %s\n", name.c_str(), mean,
              least, most, target, mean >= target ? "met" : "MISSED");
  std::fflush(stdout);
}

int run(const Settings& settings, int rank) {
  if (rank == 0) std::printf("  %-36s %11s %11s %9s\n", "case", "MPI, us", "Allfold, us", "ratio");
  Tally tally;
  for (const auto& [flavor, flavor_name] : flavors) {
    const std::array<Side, 2> sides{Side{native_calls, flavor, settings.is_one_way},
                                    Side{drop_in_calls, flavor, settings.is_one_way}};
    for (const auto& [sync, sync_name] : syncs) {
      for (const auto& [work, work_name] : works) {
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION < 5
        if (flavor == Flavor::allocate && work == Work::compare_and_swap) continue;  // It crashes.
#endif
        const std::string name = std::string{flavor_name} + " " + sync_name + " " + work_name;
        run_line(name, sides, flavor, sync, work, settings, tally);
      }
    }
  }
  if (rank == 0) {
    std::printf("%d targets met, %d missed; %d wrong results from Allfold\n", tally.met,
                tally.missed, tally.wrong);
  }
  return tally.wrong == 0 && tally.met + tally.missed > 0 ? 0 : 1;
}

}  // namespace
}  // namespace window_bench

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__)
extern "C" void* __libc_malloc(std::size_t size);  // NOLINT(*-reserved-identifier,*-naming)

// NOLINTNEXTLINE(*-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t size) noexcept {
  return __libc_malloc(window_bench::pads_allocations ? size + size / 2 : size);
}
#endif

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  window_bench::Settings settings{{argv + 1, argv + argc}};
  settings.is_one_way = std::erase(settings.filters, "--one-way") > 0;
  int status = 2;
  if (ranks == 2) {
    status = window_bench::run(settings, rank);
  } else if (rank == 0) {
    std::fputs("usage: mpiexec -n 2 allfold run window_bench [--one-way] [FILTER...]\n", stderr);
  }
  MPI_Finalize();
  return status;
}
