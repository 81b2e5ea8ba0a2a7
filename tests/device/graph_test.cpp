// The device's graph kernels against the host's, through the public functions.
#include "graph/device/launch_shape.hpp"
#include "graph_case.hpp"

namespace allfold::testing {
namespace {

using graph::Aggregate;
using graph::Mul;

constexpr std::array graph_types{Scalar::float16, Scalar::bfloat16, Scalar::float32,
                                 Scalar::float64};
constexpr std::array graph_aggregates{Aggregate::add, Aggregate::min, Aggregate::max,
                                      Aggregate::mean, Aggregate::pna};

class DeviceGraphKernels : public OnDevice {
 protected:
  void TearDown() override { graph::device_limits() = {}; }

  static TwinEdges skewed(const graph::Shape& shape, std::size_t size, unsigned narrow = 0) {
    return {shape, TwinEdges::skewed(shape, size, 1), narrow};
  }

  static ::testing::AssertionResult agrees(const TwinEdges& edges, const GraphCall& call) {
    GraphCase both{edges, call};
    both.start_on_device({edges.on_device, edges.shape});
    return both.device_agrees();
  }
};

TEST_F(DeviceGraphKernels, EveryTypeAggregateAndMessageAgreesWithTheHost) {
  const TwinEdges edges = skewed({13, 9, 4}, 300);
  for (const Scalar type : graph_types) {
    for (const Aggregate aggregate : graph_aggregates) {
      for (const Mul mul : {Mul::mul, Mul::add, Mul::rotate}) {
        EXPECT_TRUE(agrees(edges, {type, aggregate, mul, 8, 4}));
        EXPECT_TRUE(agrees(edges, {type, aggregate, mul, 6, 0, 0, GraphCall::Data::reals}));
      }
    }
  }
}

TEST_F(DeviceGraphKernels, AnyWidthAndAlignmentWorks) {
  const TwinEdges edges = skewed({5, 7, 3}, 140);
  for (const Scalar type : {Scalar::float16, Scalar::float32, Scalar::float64}) {
    for (const std::size_t width : {0, 1, 3, 4, 12, 33, 132})
      EXPECT_TRUE(agrees(edges, {type, Aggregate::pna, Mul::mul, width}));
    for (const std::size_t lead : {0, 1, 2}) {
      EXPECT_TRUE(agrees(edges, {type, Aggregate::max, Mul::add, 8, 0, lead}));
      for (const std::size_t rotation : {0, 2, 6, 12})
        EXPECT_TRUE(agrees(edges, {type, Aggregate::add, Mul::rotate, 24, rotation, lead}));
    }
  }
}

TEST_F(DeviceGraphKernels, HeadsAndPyTorchGeometricsConventionsAgreeWithTheHost) {
  const TwinEdges edges = skewed({13, 9, 4}, 203);
  for (const Aggregate aggregate : graph_aggregates) {
    for (const Mul mul : {Mul::mul, Mul::add, Mul::rotate})
      EXPECT_TRUE(agrees(edges, {.type = Scalar::float64,
                                 .aggregate = aggregate,
                                 .mul = mul,
                                 .width = 12,
                                 .heads = 2,
                                 .conventions = {true, true, true}}));
    for (const std::size_t width : {3, 24})
      EXPECT_TRUE(agrees(edges, {.aggregate = aggregate,
                                 .width = width,
                                 .heads = 3,
                                 .has_relations = false,
                                 .conventions = {true, true, true}}));
  }
  TwinEdges untyped = skewed({13, 9, 1}, 100);
  untyped.shape.relations = 0;
  untyped.on_host.type = untyped.on_device.type = {};
  for (const Scalar type : graph_types)
    EXPECT_TRUE(agrees(untyped, {.type = type, .has_relations = false}));
}

TEST_F(DeviceGraphKernels, ASubgraphIsThePlanOfItsEdges) {
  const graph::Shape shape{20, 15, 4};
  const auto ids = TwinEdges::skewed(shape, 300, 2);
  const TwinEdges whole{shape, ids};
  for (const std::size_t period : {1, 3, 400}) {
    std::vector<std::uint8_t> flags(300);
    std::array<TwinEdges::Ids, 3> kept;
    for (std::size_t edge = period - 1; edge < flags.size(); edge += period) {
      flags[edge] = 1;
      for (std::size_t array = 0; array < 3; ++array) kept.at(array).push_back(ids.at(array)[edge]);
    }
    DeviceVector mask{flags};
    const graph::Plan plan = graph::Plan{whole.on_device, shape}.subgraph(
        {reinterpret_cast<const bool*>(mask.data()), flags.size()});
    const TwinEdges part{shape, kept};
    GraphCase both{part, {}};
    both.start_on_device(plan);
    EXPECT_TRUE(both.device_agrees());
    DeviceVector copy{TwinEdges::Ids(3 * plan.edges())};
    plan.copy_edges(copy.span());
    memory::device()->synchronize({nullptr, 0});
    for (const std::size_t array : {1, 2})
      kept[0].insert(kept[0].end(), kept.at(array).begin(), kept.at(array).end());
    EXPECT_EQ(copy.read(), kept[0]);
  }
}

TEST_F(DeviceGraphKernels, OnlyTheWantedGradientsAreWritten) {
  const TwinEdges edges = skewed({5, 7, 3}, 140);
  for (unsigned wanted = 0; wanted < 8; ++wanted)
    EXPECT_TRUE(agrees(edges, {.has_weights = wanted % 3 == 0, .wanted = wanted}));
}

TEST_F(DeviceGraphKernels, EachIndexArrayMayHaveEitherType) {
  for (unsigned narrow = 0; narrow < 8; ++narrow)
    EXPECT_TRUE(agrees(skewed({9, 300, 3}, 50, narrow), {}));
}

TEST_F(DeviceGraphKernels, TheSmallestGraphsWork) {
  for (const Aggregate aggregate : graph_aggregates) {
    EXPECT_TRUE(agrees(skewed({3, 2, 1}, 0), {.aggregate = aggregate}));
    EXPECT_TRUE(agrees(skewed({0, 2, 0}, 0), {.aggregate = aggregate}));
    EXPECT_TRUE(agrees(skewed({2, 0, 0}, 0), {.aggregate = aggregate}));
    EXPECT_TRUE(agrees(skewed({1, 1, 1}, 1), {.aggregate = aggregate}));
    EXPECT_TRUE(agrees(skewed({1, 1, 1}, 70), {.aggregate = aggregate}));
  }
}

TEST_F(DeviceGraphKernels, ANaNMessageMakesTheExtremeNaN) {
  const TwinEdges edges = skewed({5, 7, 3}, 300);
  for (const Aggregate aggregate : {Aggregate::min, Aggregate::max, Aggregate::pna})
    EXPECT_TRUE(
        agrees(edges, {.aggregate = aggregate, .data = GraphCall::Data::with_nan, .wanted = 0}));
}

TEST_F(DeviceGraphKernels, InfiniteExtremesAndTheirGradientsAgreeWithTheHost) {
  const TwinEdges edges = skewed({5, 7, 3}, 300);
  for (const Scalar type : graph_types) {
    for (const Aggregate aggregate : {Aggregate::min, Aggregate::max, Aggregate::pna}) {
      EXPECT_TRUE(agrees(edges, {.type = type,
                                 .aggregate = aggregate,
                                 .mul = Mul::add,
                                 .data = GraphCall::Data::infinite,
                                 .has_weights = false}));
    }
  }
}

TEST_F(DeviceGraphKernels, KeysMayStartAndEndAnywhereInAChunkOrGroup) {
  constexpr std::size_t chunk = graph::chunk_edges;
  constexpr std::size_t group = chunk * graph::group_chunks;
  for (const std::size_t before : {std::size_t{0}, std::size_t{1}, chunk - 1, chunk}) {
    TwinEdges::Ids ids;
    std::int64_t key = 0;
    for (const std::size_t degree : {before, 2 * group - 1, chunk, chunk + 1, 2 * chunk, 2 * group})
      ids.insert(ids.end(), degree, key++);
    const TwinEdges edges{{6, 6, 6}, {ids, ids, ids}};
    for (const Aggregate aggregate : {Aggregate::add, Aggregate::pna})
      EXPECT_TRUE(agrees(edges, {.aggregate = aggregate, .width = 4, .wanted = 6})) << before;
  }
}

TEST_F(DeviceGraphKernels, TilesStridesAndWideIndicesChangeNoBit) {
  const TwinEdges edges = skewed({40, 30, 3}, 600);
  for (const auto& [aggregate, width] : {std::pair{Aggregate::pna, 67U}, {Aggregate::add, 136U}}) {
    const GraphCall call{.aggregate = aggregate, .width = width, .data = GraphCall::Data::reals};
    graph::device_limits() = {};
    GraphCase usual{edges, call};
    usual.start_on_device({edges.on_device, edges.shape});
    EXPECT_TRUE(usual.device_agrees());

    graph::device_limits() = {.blocks = 2, .partials = Bytes{}, .narrow_index = 0};
    GraphCase strained{edges, call};
    const graph::Plan plan{edges.on_device, edges.shape};
    strained.start_on_device(plan);
    EXPECT_TRUE(strained.device_bytes() == usual.device_bytes());
    EXPECT_TRUE(plan.matches(edges.on_device));
  }
}

// Only the pages of the one row are touched, so in the interpreter this takes no memory.
TEST_F(DeviceGraphKernels, ReadsARowPastElementTwoToThe32) {
  constexpr std::size_t width = 1024;
  constexpr std::int64_t last = (std::int64_t{1} << 32) / width + 1;
  const TwinEdges edges{{1, last + 1, 1}, {{{0}, {last}, {0}}}};
  const Bytes row{width * sizeof(BFloat16)};
  const auto input =
      memory::allocate_with_device({memory::MemoryKind::device}, row.times(last + 1));
  DeviceVector threes{std::vector(width, BFloat16::from_float(3))};
  DeviceVector out{std::vector(width, BFloat16{})};
  memory::device()->copy({nullptr, 0}, std::as_bytes(threes.span()).data(),
                         input.get() + row.times(last).value(), row.value());
  graph::rspmm({edges.on_device, edges.shape},
               {.relation = graph::matrix(threes.span(), 1, width),
                .input = {input.get(), last + 1, width, Scalar::bfloat16}},
               graph::Sum::add, graph::matrix(out.span(), 1, width));
  for (const BFloat16 value : out.read()) ASSERT_EQ(static_cast<float>(value), 9);
}

TEST_F(DeviceGraphKernels, LaunchesCoverHugeShapesWithinCudasLimits) {
  constexpr std::uint64_t huge = (std::uint64_t{1} << 33) + 4;
  using Sizes = std::array<std::uint64_t, 3>;
  for (const auto [rows, edges, width] :
       {Sizes{3, 0, huge}, Sizes{3, 100, huge}, Sizes{3, 100, (1U << 31) + 1},
        Sizes{huge << 8, 5, 4}, Sizes{huge, huge << 8, 4096}, Sizes{70000, 1 << 20, 4096}}) {
    const graph::Task task{.type = Scalar::float32, .aggregate = Aggregate::pna, .width = width};
    const graph::OrderView order{graph::SortKey::row, {nullptr, edges, true}, rows, nullptr};
    const graph::GatherLaunches launches{task, order, nullptr};
    const std::uint64_t chunks = (edges + graph::chunk_edges - 1) / graph::chunk_edges;
    const std::uint64_t per_unit = chunks * graph::slots * graph::partial_size;
    EXPECT_LE(launches.partials_size().value(), std::max<std::uint64_t>(64 << 20, 32 * per_unit));
    std::uint64_t covered = 0;
    launches.for_each(nullptr, [&](const graph::GatherJob& job) {
      const std::uint64_t threads = job.items() << job.lane_bits;
      ASSERT_EQ(job.grid.blocks, std::min<std::uint64_t>((threads + 127) / 128, 0x7fffffff));
      ASSERT_LE(job.grid.slabs, 65535U);
      ASSERT_GE(std::uint64_t{job.grid.slabs} << job.lane_bits, job.units);
      ASSERT_EQ(job.first_unit, covered);
      if (job.phase == graph::GatherJob::Phase::keys) {
        covered += job.units;
      } else {
        ASSERT_LE(job.units * per_unit, launches.partials_size().value());
      }
    });
    EXPECT_EQ(covered, width % 4 == 0 ? width / 4 : width);
    const std::uint64_t edges_per_block = 128 / std::bit_ceil(std::min<std::uint64_t>(covered, 32));
    EXPECT_EQ(
        graph::weight_launch(task, order).grid.blocks,
        std::clamp<std::uint64_t>((edges + edges_per_block - 1) / edges_per_block, 1, 0x7fffffff));
  }
}

}  // namespace
}  // namespace allfold::testing
