#include "schedule/tuning.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "support/expect_error.hpp"

namespace allfold::schedule {
namespace {

using testing::fails_with;

std::string golden_table() {
  std::ostringstream text;
  text << std::ifstream{ALLFOLD_GOLDEN_FOLDER "/format1.tuning"}.rdbuf();
  return text.str();
}

std::string golden_with(std::string_view old, std::string_view replacement) {
  std::string text = golden_table();
  for (std::size_t at = text.find(old); at != std::string::npos;
       at = text.find(old, at + replacement.size())) {
    text.replace(at, old.size(), replacement);
  }
  return text;
}

TEST(TuningTable, Format1ReadsAndIsWrittenAsItWas) {
  const Tuning table = parse_tuning(golden_table());
  EXPECT_EQ(table.origin.cpu, "AMD EPYC (family 26, model 2)");
  EXPECT_EQ(std::pair(table.ranks, table.nodes), std::pair(8, 4));
  EXPECT_TRUE(table.rule_for(Collective::reduce, Bytes{16})->forwards);
  EXPECT_EQ(table.rule_for(Collective::bcast, Bytes{262145})->compresses, false);
  EXPECT_EQ(to_text(table), golden_table());
}

TEST(TuningTable, ARuleSetsTheAlgorithmAndThePieceWithinItsSizes) {
  const Tuning table = parse_tuning(golden_table());
  const NodeMap map{std::vector{0, 0, 1, 1, 2, 2, 3, 3}};
  const auto plan_for = [&](std::size_t bytes) {
    const Problem problem{.kind = Collective::allreduce, .units = Count{bytes}};
    return choose(problem, map, table.wish_for(problem));
  };
  EXPECT_EQ(plan_for(4096).shape.recipe->algorithm, Algorithm::recursive_doubling);
  EXPECT_EQ(plan_for(4097).shape.recipe->algorithm, Algorithm::halving_doubling);
  EXPECT_LE(plan_for(16384).chunk_length, Count{4000});
  EXPECT_GT(plan_for(16385).chunk_length, Count{4000});
  EXPECT_FALSE(plan_for(4194304).shape.is_hierarchical);
  EXPECT_TRUE(plan_for(4194305).shape.is_hierarchical);
}

TEST(TuningTable, ARuleCannotReorderAnOpThatDoesNotCommute) {
  const Problem problem{.kind = Collective::allreduce, .units = Count{2 << 20}, .commutes = false};
  const Override wish = parse_tuning(golden_table()).wish_for(problem);
  EXPECT_TRUE(choose(problem, NodeMap::apart(8), wish).shape.recipe->keeps_order);
}

TEST(TuningTable, ReadsTheSameAfterAnEditor) {
  for (const std::string& text : {golden_with("\n", "\r\n"), golden_with("\n", "\r"),
                                  golden_with("  ", "\t"), golden_with("\n", " # mine\n\n"),
                                  "\xEF\xBB\xBF" + golden_table(), golden_with("end\n", "end")}) {
    EXPECT_EQ(to_text(parse_tuning(text)), golden_table());
  }
}

TEST(TuningTable, DamageIsNamedWithItsLine) {
  for (const auto& [old, replacement, message] : std::to_array<std::array<const char*, 3>>({
           {"tuning 1", "tuning 2", "has format 2, but this Allfold reads format 1"},
           {"nodes 4", "nodes 9", "line 6: nodes is '9', but must be a whole number from 1 to 8"},
           {"4097", "4,097", "line 9: from is '4,097'"},
           {"16384", "4096", "line 9: to is '4096'"},
           {"1048577", "16384", "line 10: its sizes overlap"},
           {"flat_ring", "direct", "line 10: the algorithm 'direct' is none of"},
           {"262144", "99999999999999999999", "line 10: piece is"},
           {"yes      -", "yes", "line 11: a row has 7 columns, not 6"},
           {"bcast", "barrier", "line 12: 'barrier' is no collective"},
           {"end\n", "end\nend\n", "line 14: nothing may follow"},
       })) {
    const std::string text = golden_with(old, replacement);
    EXPECT_TRUE(fails_with(ErrorCode::invalid_setting, message, [&] { parse_tuning(text); }));
  }
}

TEST(TuningTable, EveryTruncationIsRefused) {
  const std::string text = golden_table();
  for (std::size_t size = 0; size + 1 < text.size(); ++size) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_setting, "damaged", [&] {
      parse_tuning(text.substr(0, size));
    })) << size;
  }
}

}  // namespace
}  // namespace allfold::schedule
