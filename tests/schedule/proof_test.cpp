#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "schedule/checker.hpp"
#include "schedule/compressed.hpp"
#include "support/expect_error.hpp"

namespace allfold::schedule {
namespace {

enum class Placement { uneven, pairs, interleaved };

NodeMap place_ranks(int ranks, Placement placement) {
  std::minstd_rand random(ranks);
  std::vector<int> nodes(ranks);
  for (int rank = 1; rank < ranks; ++rank) {
    if (placement == Placement::interleaved) {
      nodes[rank] = rank % std::max(2, ranks * 2 / 5);
    } else {
      const bool is_new = placement == Placement::pairs ? rank % 2 == 0 : random() % 3 == 0;
      nodes[rank] = nodes[rank - 1] + (is_new ? 1 : 0);
    }
  }
  return NodeMap{nodes};
}

constexpr auto accesses = std::to_array<Access>({{true, true, false},
                                                 {false, false, true},
                                                 {true, true, true},
                                                 {false, false, false},
                                                 {true, false, false},
                                                 {false, true, false}});

/// Ranks take the accesses in turn from number `turn` on, or all take that one.
void prove(const Shape& shape, const NodeMap& map, std::size_t turn, bool is_mixed) {
  const Collective kind = shape.recipe->kind;
  std::vector<Participant> participants;
  participants.reserve(map.ranks());
  int most_slots = 0;
  for (int rank = 0; rank < map.ranks(); ++rank) {
    Access access = accesses.at((turn + (is_mixed ? rank : 0)) % accesses.size());
    if (kind == Collective::bcast || (has_root(kind) && rank != shape.root))
      access.in_place = false;
    participants.push_back({build(shape, map, rank, access), access});
    most_slots = std::max(most_slots, participants.back().schedule.slots);
  }
  const Claim claim{kind, shape.root, shape.chunks, keeps_order(shape, map), shape.is_hierarchical};
  std::optional<Finding> finding = find_flaw(claim, map, participants);
  if (most_slots > shape.slot_bound()) finding = Finding{Flaw::access, "too many slots"};
  ASSERT_FALSE(finding) << finding->text << ": collective " << static_cast<int>(kind) << ", "
                        << algorithm_names.at(static_cast<int>(shape.recipe->algorithm)) << ", "
                        << map.ranks() << " ranks on " << map.nodes() << " nodes, root "
                        << shape.root << ", " << shape.chunks << " chunks, turn " << turn;
}

std::vector<int> chunk_counts(const Recipe& recipe, const NodeMap& map) {
  const auto corners = static_cast<int>(std::bit_floor<unsigned>(map.nodes()));
  switch (recipe.cut) {
    case Cut::whole: return {1};
    case Cut::pipeline: return {4, 2, 1};
    case Cut::per_member:
      if (recipe.algorithm == Algorithm::ring) return {2 * map.nodes(), map.nodes(), 1};
      // Sizes take turns to have as many chunks as corners, a half or a quarter of that.
      return {std::max(1, corners >> map.ranks() % 3), corners, 2, 1};
    default: return {map.ranks()};
  }
}

/// Small sizes get every root and access. Larger ones get a few, which change with the size.
void prove_on(const NodeMap& map, bool is_hierarchical) {
  const int ranks = map.ranks();
  const bool is_small = ranks <= 9;
  for (const Recipe& recipe : recipes()) {
    if (is_hierarchical && !has_hierarchical_form(recipe, map)) continue;
    std::vector<int> counts = chunk_counts(recipe, map);
    if (!is_small) counts.resize(1);
    const int root_step = !has_root(recipe.kind) ? ranks : is_small ? 1 : (ranks - 1) / 2;
    for (const int chunks : counts) {
      for (int root = 0; root < ranks && !::testing::Test::HasFailure(); root += root_step) {
        const Shape shape{&recipe, is_hierarchical, chunks, root};
        prove(shape, map, ranks, true);
        for (std::size_t turn = 0; is_small && turn < accesses.size(); ++turn) {
          prove(shape, map, turn, false);
        }
      }
    }
  }
}

void prove_all(int ranks) {
  prove_on(NodeMap::apart(ranks), false);
  prove_on(place_ranks(ranks, Placement::uneven), true);
  prove_on(place_ranks(ranks, Placement::interleaved), true);
  if (ranks <= 18) prove_on(place_ranks(ranks, Placement::pairs), true);
}

TEST(Proof, EveryAlgorithmAtEverySize) {
  for (int ranks = 1; ranks <= ALLFOLD_PROOF_RANKS; ++ranks) prove_all(ranks);
}

void prove_compressed(const Problem& problem, const NodeMap& map, Override wish, bool in_place) {
  const Shape shape = choose_compressed(problem, map, wish, Count{16}, Count{64}).shape;
  const int ranks = map.ranks();
  const Collective kind = problem.kind;
  std::vector<Participant> participants;
  for (int rank = 0; rank < ranks; ++rank) {
    const Access access{.in_place = in_place && kind != Collective::bcast &&
                                    (!has_root(kind) || rank == shape.root)};
    participants.push_back({build_compressed(shape, map, rank, access.in_place), access});
    for (const Step& step : participants.back().schedule.steps) ASSERT_EQ(step.chunks.count, 1);
  }
  const Claim claim{kind, shape.root, shape.chunks, keeps_order(shape, map), shape.is_hierarchical,
                    true};
  const auto finding = find_flaw(claim, map, participants);
  ASSERT_FALSE(finding) << finding->text << ": collective " << static_cast<int>(kind) << ", "
                        << ranks << " ranks";
}

TEST(Proof, CompressedSchedulesSendSingleChunks) {
  for (const Recipe& recipe : recipes()) {
    if (recipe.kind == Collective::scan || recipe.kind == Collective::exscan) continue;
    for (const int ranks : {2, 3, 4, 5, 8, 13, 21}) {
      const Problem problem{recipe.kind, has_root(recipe.kind) ? ranks / 2 : 0, Count{1000}};
      for (const NodeMap& map : {NodeMap::apart(ranks), place_ranks(ranks, Placement::uneven),
                                 place_ranks(ranks, Placement::interleaved)}) {
        for (const bool in_place : {false, true})
          prove_compressed(problem, map, {recipe.algorithm}, in_place);
      }
    }
  }
}

TEST(Proof, ACompressedReduceDecodesAndEncodesWithinItsCombine) {
  const NodeMap two = NodeMap::apart(2);
  const Shape shape = choose_compressed({Collective::reduce}, two, {}, Count{16}, Count{64}).shape;
  const std::vector<Step> steps = build_compressed(shape, two, 0, false).steps;
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(std::pair(steps[1].from, steps[1].to), std::pair(in_input, in_output));
}

TEST(Proof, OnlyLeadersSendStreamsBetweenNodes) {
  const NodeMap map{{0, 0, 0, 1, 1, 2, 2, 2}};
  for (const Collective kind : {Collective::allreduce, Collective::reduce, Collective::bcast}) {
    const Problem problem{kind, 2, Count{1 << 20}};
    const Shape shape = choose_compressed(problem, map, {}, Count{16}, Count{64}).shape;
    for (const int rank : {0, 1, 3, 5, 6}) {
      for (const Step& step : build_compressed(shape, map, rank, false).steps) {
        if (step.action != Action::send && step.action != Action::receive) continue;
        EXPECT_EQ(map.node_of(step.peer), map.node_of(rank));
      }
    }
  }
}

TEST(Proof, DISABLED_ThousandsOfRanks) {
  prove_all(1000);
  prove_all(4096);
}

TEST(Table, EveryChoiceIsSoundAndWithinTheBudget) {
  std::mt19937 random{1};
  const auto pick = [&](std::size_t bound) { return random() % bound; };
  for (int trial = 0; trial < 3000 && !HasFailure(); ++trial) {
    const int ranks = 2 + static_cast<int>(pick(trial % 10 == 0 ? 5000 : 12));
    const NodeMap map =
        pick(3) == 0 ? NodeMap::apart(ranks) : place_ranks(ranks, static_cast<Placement>(pick(3)));
    Problem problem{static_cast<Collective>(pick(10))};
    problem.root = has_root(problem.kind) ? static_cast<int>(pick(ranks)) : 0;
    problem.units = Count{1 + pick(1000) * (std::size_t{1} << pick(28)) / 64};
    problem.unit_size = Bytes{only_moves(problem.kind) ? 1 : (1 + pick(3)) << pick(18)};
    problem.commutes = pick(2) == 0;
    problem.shares_vary = has_shares(problem.kind) && pick(2) == 0;
    Override wish{std::nullopt, pick(4) == 0};
    if (pick(2) == 0) wish.algorithm = static_cast<Algorithm>(pick(algorithm_names.size()));

    const Choice choice = choose(problem, map, wish);
    EXPECT_LE((choice.chunk_length * problem.unit_size).times(choice.shape.slot_bound()),
              scratch_budget);
    EXPECT_FALSE(choice.chunk_length.is_zero());
    EXPECT_TRUE(problem.commutes || keeps_order(choice.shape, map));
    EXPECT_FALSE(wish.is_flat && choice.shape.is_hierarchical);
    if (ranks <= 14) prove(choice.shape, map, trial, true);
  }
}

TEST(Table, ASettingOverridesItWhereTheAlgorithmApplies) {
  const NodeMap map = place_ranks(6, Placement::pairs);
  Problem problem{.kind = Collective::allreduce, .units = Count{1}};
  const auto chosen = [&](const char* name) {
    const Shape shape = choose(problem, map, Override::named(name)).shape;
    return std::pair{shape.recipe->algorithm, shape.is_hierarchical};
  };
  EXPECT_EQ(chosen("auto"), std::pair(Algorithm::recursive_doubling, true));
  EXPECT_EQ(chosen("flat"), std::pair(Algorithm::recursive_doubling, false));
  EXPECT_EQ(chosen("ring"), std::pair(Algorithm::ring, true));
  EXPECT_EQ(chosen("flat_ring"), std::pair(Algorithm::ring, false));
  EXPECT_EQ(chosen("direct"), chosen("auto"));
  problem.commutes = false;
  EXPECT_EQ(chosen("ring"), chosen("auto"));
  EXPECT_TRUE(testing::fails_with(ErrorCode::invalid_setting, "halving_doubling, ring",
                                  [] { Override::named("rnig"); }));
}

}  // namespace
}  // namespace allfold::schedule
