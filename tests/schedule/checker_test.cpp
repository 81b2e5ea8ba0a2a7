#include "schedule/checker.hpp"

#include <gtest/gtest.h>

#include "schedule/catalogue.hpp"

namespace allfold::schedule {
namespace {

/// Sound schedules for a test to break.
struct Specimen {
  Specimen(Collective kind, Algorithm algorithm, int chunks = 1, Access access = {true, true},
           NodeMap nodes = NodeMap::apart(4))
      : map{std::move(nodes)} {
    const Shape shape{&*std::ranges::find_if(recipes(),
                                             [&](const Recipe& recipe) {
                                               return recipe.kind == kind &&
                                                      recipe.algorithm == algorithm;
                                             }),
                      map.nodes() < map.ranks(), chunks};
    claim = {kind, 0, chunks, keeps_order(shape, map), shape.is_hierarchical};
    for (int rank = 0; rank < map.ranks(); ++rank) {
      ranks.push_back({build(shape, map, rank, access), access});
    }
    EXPECT_EQ(flaw(), std::nullopt);
  }

  std::vector<Step>& steps(int rank) { return ranks[rank].schedule.steps; }
  std::vector<Step>::iterator first(int rank, Action action) {
    return std::ranges::find(steps(rank), action, &Step::action);
  }

  [[nodiscard]] std::optional<Flaw> flaw() const {
    const std::optional<Finding> finding = find_flaw(claim, map, ranks);
    return finding ? std::optional{finding->flaw} : std::nullopt;
  }

  NodeMap map;
  Claim claim{};
  std::vector<Participant> ranks;
};

Specimen doubling(Access access = {true, true}) {
  return {Collective::allreduce, Algorithm::recursive_doubling, 1, access};
}

TEST(Checker, RejectsRanksThatAllSendBeforeTheyReceive) {
  Specimen broken = doubling();
  for (int rank = 0; rank < 4; ++rank) broken.first(rank, Action::receive)->awaits = 1;
  EXPECT_EQ(broken.flaw(), Flaw::deadlock);
}

TEST(Checker, RejectsAMessageThatNobodyReceives) {
  Specimen broken{Collective::bcast, Algorithm::binomial_tree};
  broken.steps(3).clear();
  EXPECT_EQ(broken.flaw(), Flaw::deadlock);
}

TEST(Checker, RejectsAContributionCountedTwice) {
  Specimen broken = doubling();
  Step& step = *broken.first(0, Action::combine);
  step.right = step.from;
  EXPECT_EQ(broken.flaw(), Flaw::miscounted);
}

TEST(Checker, RejectsAMissingContribution) {
  Specimen broken = doubling();
  broken.steps(2).pop_back();
  EXPECT_EQ(broken.flaw(), Flaw::miscounted);
}

TEST(Checker, RejectsSwappedOperands) {
  Specimen broken = doubling();
  std::swap(broken.steps(1).back().from, broken.steps(1).back().right);
  EXPECT_EQ(broken.flaw(), Flaw::out_of_order);
  broken.claim.keeps_order = false;
  EXPECT_EQ(broken.flaw(), Flaw::divergent);
}

TEST(Checker, RejectsOrderClaimedForARingOrForInterleavedNodes) {
  for (Specimen broken :
       {Specimen{Collective::allreduce, Algorithm::ring, 4}, Specimen{Collective::allreduce,
                                                                      Algorithm::recursive_doubling,
                                                                      1,
                                                                      {true, true},
                                                                      NodeMap{{0, 1, 0, 1}}}}) {
    broken.claim.keeps_order = true;
    EXPECT_NE(broken.flaw(), std::nullopt);
  }
}

TEST(Checker, RejectsInputOverwrittenInPlace) {
  Specimen broken{Collective::reduce_scatter, Algorithm::direct, 4, {false, false, true}};
  std::vector<Step>& steps = broken.steps(1);
  Step early = steps.back();
  early.awaits = 0;
  steps.insert(steps.begin() + 1, early);
  EXPECT_EQ(broken.flaw(), Flaw::lost_data);

  Specimen unaware = doubling();
  unaware.ranks[0].access.in_place = true;
  EXPECT_EQ(unaware.flaw(), Flaw::race);
}

TEST(Checker, RejectsAMissingWait) {
  Specimen broken = doubling();
  broken.first(3, Action::combine)->awaits = 0;
  EXPECT_EQ(broken.flaw(), Flaw::race);
}

TEST(Checker, RejectsEndsThatDisagree) {
  Specimen broken{Collective::bcast, Algorithm::pipelined_tree, 2};
  broken.first(0, Action::send)->chunks.first = 1;
  EXPECT_EQ(broken.flaw(), Flaw::mismatch);

  Specimen nodes{Collective::reduce, Algorithm::binomial_tree, 1, {true, true}, NodeMap{{0, 0, 1}}};
  nodes.first(1, Action::node_reduce)->peer = 1;
  EXPECT_EQ(nodes.flaw(), Flaw::mismatch);
}

TEST(Checker, RejectsMemoryThatIsNotTheRanksToUse) {
  Specimen staged = doubling();
  staged.ranks[2].access.input_is_wire = false;
  EXPECT_EQ(staged.flaw(), Flaw::access);

  Specimen off_root{Collective::reduce, Algorithm::binomial_tree};
  off_root.steps(1).push_back(
      {.action = Action::copy, .chunks{0, 1}, .from = in_input, .to = in_output});
  EXPECT_EQ(off_root.flaw(), Flaw::access);

  Specimen cramped = doubling({});
  cramped.ranks[0].schedule.slots = 1;
  EXPECT_EQ(cramped.flaw(), Flaw::access);
}

}  // namespace
}  // namespace allfold::schedule
