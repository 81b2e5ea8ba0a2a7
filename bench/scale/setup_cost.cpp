// Prints what one rank's node map and schedules cost, in memory and in this machine's time.
#include <fmt/format.h>
#include <malloc.h>

#include <chrono>

#include "schedule/compressed.hpp"

namespace {

using namespace allfold;
using namespace allfold::schedule;

struct Cost {
  double kib = 0;
  double microseconds = 0;

  void raise_to(Cost other) {
    *this = {std::max(kib, other.kib), std::max(microseconds, other.microseconds)};
  }
};

double heap_kib() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / 1024;
}

/// The heap that the result of `make` holds, and the best time of a few calls.
template <class Make>
Cost cost_of(const Make& make) {
  // Many results at once outweigh the few blocks that malloc has cached.
  constexpr int copies = 32;
  std::vector<decltype(make())> results;
  results.reserve(copies);
  const double before = heap_kib();
  std::chrono::duration<double, std::micro> best = std::chrono::hours{1};
  for (int copy = 0; copy < copies; ++copy) {
    const auto start = std::chrono::steady_clock::now();
    results.push_back(make());
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return {(heap_kib() - before) / copies, best.count()};
}

void print_costs(int ranks) {
  const NodeMap map = NodeMap::apart(ranks);
  Cost plain;
  Cost compressed;
  for (const Recipe& recipe : recipes()) {
    const Problem problem{.kind = recipe.kind, .units = Count{1 << 24}};
    const Override wish{recipe.algorithm};
    for (const int rank : {0, ranks / 2, ranks - 1}) {
      plain.raise_to(
          cost_of([&] { return build(choose(problem, map, wish).shape, map, rank, {}); }));
      const Shape shape = choose_compressed(problem, map, wish, Count{16}, Count{64}).shape;
      compressed.raise_to(cost_of([&] { return build_compressed(shape, map, rank, false); }));
    }
  }
  fmt::print("| {} |", ranks);
  for (const Cost cost : {cost_of([&] { return NodeMap::apart(ranks); }), plain, compressed}) {
    fmt::print(" {:.1f} KiB, {:.1f} µs |", cost.kib, cost.microseconds);
  }
  fmt::print("\n");
}

}  // namespace

int main() {
  fmt::print("| Ranks | Node map | Largest schedule | Largest compressed schedule |\n");
  fmt::print("|---|---|---|---|\n");
  for (const int ranks : {64, 256, 1024}) print_costs(ranks);
}
