#include "small_graph.hpp"
#include "support/expect_error.hpp"

namespace allfold::graph {
namespace {

using enum ErrorCode;
using testing::fails_with;

::testing::AssertionResult refuses(const SmallGraph& graph, ErrorCode code, const char* words) {
  return fails_with(code, words, [&] { std::ignore = graph.plan(); });
}

TEST(BadGraph, IndexIsNamedWithItsPositionValueAndLimit) {
  EXPECT_TRUE(refuses({.rows = {2, 0, 3, 9}}, invalid_argument,
                      "edge_index[0, 2] is 3, but the output has 3 rows"));
  EXPECT_TRUE(refuses({.columns = {0, -1, 1, 0}}, invalid_argument,
                      "edge_index[1, 1] is -1, but input has 2 rows"));
  EXPECT_TRUE(refuses({.types = {0, 1, 1, 1LL << 32}}, invalid_argument,
                      "edge_type[3] is 4294967296, but relation has 2 rows"));
}

TEST(BadGraph, FirstBadEdgeIsReportedOnAnyThreadCount) {
  std::vector<std::int32_t> ids(100'000);
  ids[16'383] = ids[16'384] = 1;
  const Indices all = indices(std::span{ids});
  EXPECT_TRUE(fails_with(invalid_argument, "[0, 16383]",
                         [&] { const Plan plan{{all, all, all}, {1, 1, 1}, {.threads = 4}}; }));
}

TEST(BadGraph, ArraysAndShapeAreChecked) {
  EXPECT_TRUE(refuses({.types = {0}}, invalid_count, "edge_type has 1 entries"));
  const SmallGraph graph;
  Edges edges = graph.edges();
  EXPECT_TRUE(
      fails_with(overflow, "63 bits", [&] { const Plan plan{edges, {1ULL << 40, 2, 1 << 30}}; }));
  edges.row.data = nullptr;
  EXPECT_TRUE(fails_with(invalid_buffer, "null", [&] { const Plan plan{edges, {3, 2, 2}}; }));
  edges.row = indices(std::span{graph.weight});
  EXPECT_TRUE(fails_with(invalid_type, "is float64", [&] { const Plan plan{edges, {3, 2, 2}}; }));
}

TEST(BadCall, IsRefusedWithNothingWritten) {
  SmallGraph graph;
  const auto fails = [&](ErrorCode code, const char* words, const auto& change) {
    Messages messages = graph.messages();
    Matrix out = graph.output();
    change(messages, out);
    return fails_with(code, words, [&] { rspmm(graph.plan(), messages, Sum::add, out); });
  };
  EXPECT_TRUE(fails(invalid_count, "rspmm: relation is 1 by 2, but must be 2 by 2",
                    [](Messages& m, Matrix&) { m.relation.rows = 1; }));
  EXPECT_TRUE(fails(invalid_count, "edge_weight is 3 by 1",
                    [](Messages& m, Matrix&) { m.weight.rows = 3; }));
  EXPECT_TRUE(fails(invalid_type, "out is float32, but input is float64",
                    [](Messages&, Matrix& out) { out.type = Scalar::float32; }));
  EXPECT_TRUE(fails(invalid_type, "input is int32",
                    [](Messages& m, Matrix&) { m.input.type = Scalar::int32; }));
  EXPECT_TRUE(fails(invalid_buffer, "out overlaps input",
                    [](Messages& m, Matrix& out) { m.input.data = out.data; }));
  EXPECT_TRUE(fails(invalid_buffer, "out is not aligned",
                    [](Messages&, Matrix& out) { out.data = static_cast<char*>(out.data) + 1; }));
  EXPECT_TRUE(
      fails(overflow, "overflows", [](Messages& m, Matrix&) { m.input.width = 1ULL << 62; }));
  EXPECT_TRUE(fails(invalid_argument, "rotation width is 4", [](Messages& m, Matrix&) {
    m.mul = Mul::rotate;
    m.rotation_width = 4;
  }));
  EXPECT_TRUE(fails_with(invalid_type, "out is missing", [&] {
    rspmm_backward(graph.plan(), graph.messages(), Sum::max, {}, graph.output(), {});
  }));
  EXPECT_TRUE(fails_with(invalid_count, "6 values", [&] { matrix(std::span{graph.out}, 4, 2); }));
  EXPECT_EQ(graph.out, SmallGraph{}.out);
}

}  // namespace
}  // namespace allfold::graph
