// Prints the simulated time of one collective at several sizes. compare.py runs this over a grid.
#include <fmt/format.h>

#include <cstdio>

#include "cluster.hpp"
#include "folded_memory.hpp"
#include "simulated_rank.hpp"

namespace {

using namespace allfold;

struct Experiment {
  bool has_data;
  int ranks;
  Collective kind;
  std::optional<schedule::Override> wish;
  std::vector<std::size_t> sizes;
};

Experiment read_experiment(const std::vector<std::string>& words) {
  if (words.size() < 5 || (words[0] != "time" && words[0] != "check")) {
    fail(ErrorCode::invalid_argument,
         "usage: simulate time|check RANKS COLLECTIVE mpi|auto|ALGORITHM BYTES... [--cfg=...]");
  }
  const auto* name = std::ranges::find(collective_table, words[2], &CollectiveTraits::name);
  if (name == collective_table.end()) {
    fail(ErrorCode::invalid_argument, "'{}' is not a collective", words[2]);
  }
  Experiment experiment{words[0] == "check", std::stoi(words[1]),
                        static_cast<Collective>(name - collective_table.begin())};
  if (experiment.ranks < 2) fail(ErrorCode::invalid_argument, "it takes at least 2 ranks");
  if (words[3] != "mpi") experiment.wish = schedule::Override::named(words[3]);
  for (const std::string& size : std::span{words}.subspan(4)) {
    experiment.sizes.push_back(std::stoul(size));
  }
  return experiment;
}

/// Says whether this rank's results were right.
bool take_part(const Experiment& experiment) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0 && !experiment.has_data) scale::start_folding(std::size_t{2} << 30);
  scale::SimulatedRank self{experiment.kind, experiment.wish, experiment.has_data};
  // Either side may set up a communicator in its first call.
  self.prepare(1);
  scale::time_together([&] { self.call(); });
  bool is_right = true;
  for (const std::size_t size : experiment.sizes) {
    self.prepare(size / sizeof(std::uint32_t));
    const double seconds = scale::time_together([&] { self.call(); });
    if (experiment.has_data && !self.has_right_result()) is_right = false;
    if (rank != 0) continue;
    fmt::print("{} {:.3f}\n", size, seconds * 1e6);
    std::fflush(stdout);
  }
  return is_right;
}

}  // namespace

int main(int argc, char** argv) try {
  scale::start_simulator(argc, argv);
  const Experiment experiment = read_experiment({argv + 1, argv + argc});
  int right = 0;
  scale::run_on_cluster(experiment.ranks, [&] { right += take_part(experiment) ? 1 : 0; });
  if (right == experiment.ranks) return 0;
  fail(ErrorCode::mpi, "only {} ranks ended with the right results", right);
} catch (const std::exception& error) {
  std::fprintf(stderr, "simulate: %s\n", error.what());
  return 1;
}
