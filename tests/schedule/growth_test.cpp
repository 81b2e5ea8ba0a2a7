#include <gtest/gtest.h>

#include "schedule/compressed.hpp"

namespace allfold::schedule {
namespace {

NodeMap nodes_of(int ranks_each, int ranks) {
  std::vector<int> nodes(ranks);
  for (int rank = 0; rank < ranks; ++rank) nodes[rank] = rank / ranks_each;
  return NodeMap{nodes};
}

/// The steps that a rank keeps, and the chunks that it walks over in one window.
std::size_t weight_of(const Schedule& schedule) {
  std::size_t weight = schedule.steps.size();
  for (const Step& step : schedule.steps) weight += step.chunks.count;
  return weight;
}

TEST(Growth, StepsAndSlotsStayInProportionToTheRanks) {
  for (const Recipe& recipe : recipes()) {
    const Problem problem{.kind = recipe.kind, .units = Count{1 << 24}};
    const Override wish{recipe.algorithm};
    for (const int ranks : {64, 256, 1000, 1024}) {
      const Shape streams =
          choose_compressed(problem, NodeMap::apart(ranks), wish, Count{16}, Count{64}).shape;
      for (const int rank : {0, 1, ranks - 1}) {
        SCOPED_TRACE(
            fmt::format("recipe {}, rank {} of {}", &recipe - recipes().data(), rank, ranks));
        EXPECT_LE(build_compressed(streams, NodeMap::apart(ranks), rank, false).steps.size(),
                  8 * ranks);
        for (const int ranks_each : {1, 4}) {
          const NodeMap map = nodes_of(ranks_each, ranks);
          const Schedule schedule = build(choose(problem, map, wish).shape, map, rank, {});
          EXPECT_LE(schedule.steps.size(), 16 * ranks);
          EXPECT_LE(schedule.slots, 3 * ranks);
          EXPECT_LE(weight_of(schedule), 40 * ranks);
        }
      }
    }
  }
}

TEST(Growth, TheTablesShortCallsTakeLogarithmicallyManySteps) {
  const NodeMap map = NodeMap::apart(1024);
  constexpr std::size_t levels = 10;
  for (const Recipe& recipe : recipes()) {
    if (recipe.kind == Collective::alltoall) continue;  // It sends each peer its own message.
    const Choice choice = choose({.kind = recipe.kind, .units = Count{64}}, map);
    for (const int rank : {0, 1, 1023}) {
      EXPECT_LE(build(choice.shape, map, rank, {}).steps.size(), 4 * levels)
          << static_cast<int>(recipe.kind);
    }
  }
}

}  // namespace
}  // namespace allfold::schedule
