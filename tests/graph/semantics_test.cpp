// Values worked out from the definition, and gradients against finite differences.

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "small_graph.hpp"

namespace allfold::graph {
namespace {

using Values = std::vector<double>;
constexpr double largest = std::numeric_limits<double>::max();

Values result_of(SmallGraph graph, Sum sum, Mul mul) {
  rspmm(graph.plan(), graph.messages(mul), sum, graph.output());
  return graph.out;
}

TEST(Rspmm, FollowsTheDefinition) {
  EXPECT_EQ(result_of({}, Sum::add, Mul::mul), (Values{-12, -8, 0, 0, 7, 22}));
  EXPECT_EQ(result_of({}, Sum::add, Mul::add), (Values{2, -6, 0, 0, 12.5, 14.5}));
  EXPECT_EQ(result_of({}, Sum::add, Mul::rotate), (Values{-4, 22, 0, 0, -15, 37.5}));
  EXPECT_EQ(result_of({}, Sum::mean, Mul::mul), (Values{-12, -8, 0, 0, 7. / 3, 22. / 3}));
  EXPECT_EQ(result_of({}, Sum::min, Mul::mul), (Values{-12, -8, largest, largest, -3, -2}));
  EXPECT_EQ(result_of({}, Sum::max, Mul::mul), (Values{-12, -8, -largest, -largest, 5, 12}));
}

TEST(Rspmm, NanMessageSurvivesLaterOnes) {
  SmallGraph graph;
  graph.weight[0] = NAN;
  for (const Sum sum : {Sum::min, Sum::max}) {
    const Values out = result_of(graph, sum, Mul::mul);
    EXPECT_TRUE(std::isnan(out[4]));
    EXPECT_EQ(out[0], -12);
  }
}

TEST(Rspmm, AnExtremeOfInfiniteMessagesIsInfiniteButThatOfNoneIsFinite) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  for (const auto& [sum, sign] : {std::pair{Sum::min, 1.0}, {Sum::max, -1.0}}) {
    const double far = sign * infinity;
    EXPECT_EQ(result_of({.input = Values(4, far)}, sum, Mul::add),
              (Values{far, far, sign * largest, sign * largest, far, far}));
  }
}

TEST(Rspmm, EveryTiedEdgeGetsTheWholeGradient) {
  SmallGraph graph;
  rspmm(graph.plan(), graph.messages(), Sum::max, graph.output());
  const Values ones(6, 1);
  Values of_weight(4), of_input(4);
  rspmm_backward(
      graph.plan(), graph.messages(), Sum::max, graph.output(), matrix(std::span{ones}, 3, 2),
      {.weight = matrix(std::span{of_weight}, 4, 1), .input = matrix(std::span{of_input}, 2, 2)});
  EXPECT_EQ(of_weight, (Values{17, -10, 0, 17}));
  EXPECT_EQ(of_input, (Values{2, 4, 6, -8}));
}

TEST(Rspmm, HalvesAccumulateInFloat) {
  const std::vector<std::int32_t> zeros(1000);
  const Indices all = indices(std::span{zeros});
  const std::vector one{BFloat16::from_float(1)};
  std::vector<BFloat16> out(1);
  rspmm({{all, all, all}, {1, 1, 1}},
        {.relation = matrix(std::span{one}, 1, 1), .input = matrix(std::span{one}, 1, 1)}, Sum::add,
        matrix(std::span{out}, 1, 1));
  EXPECT_EQ(static_cast<float>(out[0]), 1000);  // A sum in bfloat16 would stop at 256.
}

TEST(Plan, NoticesAnyChangedIndex) {
  SmallGraph graph;
  const Plan plan = graph.plan();
  EXPECT_TRUE(plan.matches(SmallGraph{}.edges()));
  for (const std::int64_t value : {std::int64_t{1}, std::int64_t{-1}, std::int64_t{1} << 62}) {
    EXPECT_FALSE(plan.matches(SmallGraph{.rows = {2, 0, 2, value}}.edges()));
    EXPECT_FALSE(plan.matches(SmallGraph{.types = {0, 1, 1, value}}.edges()));
  }
  EXPECT_FALSE(plan.matches(SmallGraph{.columns = {1, 1, 1, 0}}.edges()));
  EXPECT_FALSE(plan.matches(SmallGraph{{2}, {0}, {0}}.edges()));

  graph.rows.assign(4, 1 << 30);
  rspmm(plan, graph.messages(), Sum::add, graph.output());
  EXPECT_EQ(graph.out, result_of({}, Sum::add, Mul::mul));
}

Pna<Matrix> quarters(Values& all) {
  const auto part = [&](std::size_t i) { return matrix(std::span{all}.subspan(6 * i, 6), 3, 2); };
  return {part(0), part(1), part(2), part(3)};
}

TEST(Pna, EqualsFourCalls) {
  for (const Mul mul : {Mul::mul, Mul::add}) {
    const SmallGraph graph;
    const SmallGraph squared{.relation = {1, 4, 9, 16}, .input = {25, 36, 4, 1}};
    Values expected;
    for (const Values& part : {result_of(graph, Sum::add, mul), result_of(squared, Sum::add, mul),
                               result_of(graph, Sum::max, mul), result_of(graph, Sum::min, mul)}) {
      expected.insert(expected.end(), part.begin(), part.end());
    }
    Values all(24);
    pna(graph.plan(), graph.messages(mul), quarters(all));
    EXPECT_EQ(all, expected);
  }
}

TEST(Pna, GradientsAreTheSlopes) {
  for (const Mul mul : {Mul::mul, Mul::add, Mul::rotate}) {
    SmallGraph graph{.weight = {1, 2, 0.5, -1.25}};
    Values out(24), of_out(24), of_weight(4), of_relation(4), of_input(4);
    std::iota(of_out.begin(), of_out.end(), -7);
    for (const std::size_t in_empty_row : {14, 15, 20, 21}) of_out[in_empty_row] = 0;
    const auto loss = [&] {
      pna(graph.plan(), graph.messages(mul), quarters(out));
      return std::inner_product(out.begin(), out.end(), of_out.begin(), 0.0);
    };
    loss();
    const Pna<Matrix> o = quarters(out);
    const Pna<Matrix> g = quarters(of_out);
    pna_backward(graph.plan(), graph.messages(mul), {.max = o.max, .min = o.min},
                 {g.sum, g.squares, g.max, g.min},
                 {matrix(std::span{of_weight}, 4, 1), matrix(std::span{of_relation}, 2, 2),
                  matrix(std::span{of_input}, 2, 2)});
    for (const auto& [values, gradient] : {std::pair{&graph.weight, &of_weight},
                                           {&graph.relation, &of_relation},
                                           {&graph.input, &of_input}}) {
      for (std::size_t i = 0; i < 4; ++i) {
        constexpr double step = 0x1p-10;
        (*values)[i] += step;
        const double above = loss();
        (*values)[i] -= 2 * step;
        EXPECT_DOUBLE_EQ((above - loss()) / (2 * step), (*gradient)[i]);
        (*values)[i] += step;
      }
    }
  }
}

}  // namespace
}  // namespace allfold::graph
