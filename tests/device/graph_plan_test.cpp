// Plans in device memory: their checks, their streams and their lifetime.
#include <thread>

#include "graph_case.hpp"
#include "memory/device/stream_memory.hpp"
#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

class DeviceGraphPlan : public OnDevice {
 protected:
  void TearDown() override {
    for (const memory::Stream stream : streams_) {
      memory::device()->synchronize(stream);
      memory::device()->destroy(stream);
    }
  }

  CUstream_st* new_stream() {
    return static_cast<CUstream_st*>(
        streams_.emplace_back(memory::device()->create_stream(0)).handle);
  }

  static std::size_t bytes_in_use() {
    memory::device()->synchronize({nullptr, 0});
    memory::device()->synchronize(memory::release_stream(0));
    return interpreter()->device_bytes;
  }

  const graph::Shape shape{20, 15, 4};
  const std::array<TwinEdges::Ids, 3> ids = TwinEdges::skewed(shape, 400, 2);

 private:
  std::vector<memory::Stream> streams_;
};

TEST_F(DeviceGraphPlan, NamesTheFirstBadIndex) {
  const auto refuses = [&](unsigned array, std::int64_t value, unsigned narrow, const char* words) {
    auto bad = ids;
    bad.at(array)[137] = value;
    bad[0][138] = bad[2][399] = -7;
    const TwinEdges edges{shape, bad, narrow};
    return fails_with(ErrorCode::invalid_argument, words,
                      [&] { const graph::Plan plan{edges.on_device, shape}; });
  };
  for (const unsigned narrow : {0, 7}) {
    EXPECT_TRUE(refuses(0, 20, narrow, "edge_index[0, 137] is 20, but the output has 20 rows"));
    EXPECT_TRUE(refuses(1, 15, narrow, "edge_index[1, 137] is 15, but input has 15 rows"));
    EXPECT_TRUE(refuses(2, 4, narrow, "edge_type[137] is 4, but relation has 4 rows"));
    EXPECT_TRUE(refuses(1, -1, narrow, "edge_index[1, 137] is -1,"));
  }
  EXPECT_TRUE(refuses(1, std::int64_t{1} << 32, 5, "edge_index[1, 137] is 4294967296,"));
}

TEST_F(DeviceGraphPlan, MatchesOnlyTheSameEdgesInTheSameOrder) {
  const TwinEdges edges{shape, ids};
  const graph::Plan plan{edges.on_device, shape};
  const auto matches = [&](const auto& other, unsigned narrow = 0) {
    return plan.matches(TwinEdges{shape, other, narrow}.on_device, {.stream = new_stream()});
  };
  EXPECT_TRUE(matches(ids));
  EXPECT_TRUE(matches(ids, 5));
  EXPECT_FALSE(plan.matches(edges.on_host));
  for (unsigned array = 0; array < 3; ++array) {
    for (const std::int64_t change : {std::int64_t{1}, std::int64_t{1} << 32}) {
      auto other = ids;
      other.at(array)[array * 199] += change;
      EXPECT_FALSE(matches(other));
    }
  }
  auto reversed = ids;
  for (auto& array : reversed) std::ranges::reverse(array);
  EXPECT_FALSE(matches(reversed));
}

TEST_F(DeviceGraphPlan, RefusesAMixOfHostAndDeviceMemory) {
  const TwinEdges edges{shape, ids};
  EXPECT_TRUE(fails_with(ErrorCode::invalid_buffer, "edge_type is in host memory", [&] {
    const graph::Plan plan{{edges.on_device.row, edges.on_device.column, edges.on_host.type},
                           shape};
  }));
  GraphCase call{edges, {}};
  EXPECT_TRUE(fails_with(ErrorCode::invalid_buffer, "input is on GPU 0",
                         [&] { call.start_on_device({edges.on_host, shape}); }));
  DeviceVector operands{std::vector<float>(15)};
  std::vector<float> out(20);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_buffer, "out is in host memory", [&] {
    graph::rspmm({edges.on_device, shape},
                 {.relation = graph::matrix(operands.span().first(4), 4, 1),
                  .input = graph::matrix(operands.span(), 15, 1)},
                 graph::Sum::add, graph::matrix(std::span{out}, 20, 1));
  }));
}

TEST_F(DeviceGraphPlan, ServesOtherStreamsAndMayGoWhileTheirWorkIsPending) {
  const TwinEdges edges{shape, ids};
  GraphCase first{edges, {}};
  GraphCase second{edges, {.aggregate = graph::Aggregate::max}};
  GraphCase last{edges, {.aggregate = graph::Aggregate::mean}};
  const std::array streams{new_stream(), new_stream(), new_stream(), new_stream()};
  if (interpreter() != nullptr) interpreter()->delays_all_work = true;
  {
    const graph::Plan plan{TwinEdges{shape, ids}.on_device, shape, {.stream = streams[0]}};
    first.start_on_device(plan, streams[1]);
    second.start_on_device(plan, streams[2]);
    last.start_on_device(plan, streams[3]);
  }
  EXPECT_TRUE(second.device_agrees(streams[2]));  // Needs the orders of two other streams.
  memory::device()->synchronize(memory::release_stream(0));
  EXPECT_TRUE(first.device_agrees(streams[1]));
  EXPECT_TRUE(last.device_agrees(streams[3]));
}

TEST_F(DeviceGraphPlan, ACapturedGraphKeepsItsPlan) {
  const TwinEdges edges{shape, ids};
  GraphCase call{edges, {}};
  CUstream_st* stream = new_stream();
  const auto driver = [](const char* name, auto... arguments) {
    EXPECT_EQ(from_driver<int(decltype(arguments)...)>(name)(arguments...), 0) << name;
  };
  const std::size_t before = interpreter() != nullptr ? bytes_in_use() : 0;
  void* graph = nullptr;
  void* runnable = nullptr;
  {
    const graph::Plan plan{edges.on_device, shape};
    const graph::Plan unused{edges.on_device, shape};
    driver("cuStreamBeginCapture_v2", stream, 0);
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "captured", [&] {
      std::ignore = plan.matches(edges.on_device, {.stream = stream});
    }));
    call.start_on_device(plan, stream);
  }
  driver("cuStreamEndCapture", stream, &graph);
  // Allfold leaves no context current, and the driver's graph functions need one.
  void* context = nullptr;
  if (interpreter() == nullptr) driver("cuStreamGetCtx", stream, &context);
  driver("cuCtxSetCurrent", context);
  driver("cuGraphInstantiateWithFlags", &runnable, graph, 0ULL);
  driver("cuGraphDestroy", graph);
  const auto use_other_memory = [&] { const graph::Plan other{edges.on_device, shape}; };
  use_other_memory();
  memory::device()->synchronize(memory::release_stream(0));
  driver("cuGraphLaunch", runnable, stream);
  EXPECT_TRUE(call.device_agrees(stream));
  driver("cuGraphExecDestroy", runnable);
  driver("cuCtxSetCurrent", static_cast<void*>(nullptr));
  use_other_memory();
  EXPECT_TRUE(interpreter() == nullptr || bytes_in_use() == before);
}

TEST_F(DeviceGraphPlan, ThreadsShareOne) {
  const TwinEdges edges{shape, ids};
  const graph::Plan plan{edges.on_device, shape};
  std::array<GraphCase, 3> calls{
      GraphCase{edges, {}}, {edges, {.width = 3}}, {edges, {.width = 12}}};
  const std::array streams{new_stream(), new_stream(), new_stream()};
  {
    std::vector<std::jthread> threads;
    threads.reserve(calls.size());
    for (std::size_t at = 0; at < calls.size(); ++at)
      threads.emplace_back([&, at] { calls.at(at).start_on_device(plan, streams.at(at)); });
  }
  for (std::size_t at = 0; at < calls.size(); ++at)
    EXPECT_TRUE(calls.at(at).device_agrees(streams.at(at)));
}

TEST_F(DeviceGraphPlan, BuildsOrdersOnlyWhenNeededAndGivesAllMemoryBack) {
  if (interpreter() == nullptr) GTEST_SKIP() << "needs the interpreter";
  const TwinEdges edges{shape, ids};
  GraphCase forward{edges, {.wanted = 1}};
  GraphCase backward{edges, {}};
  const std::size_t before = bytes_in_use();
  {
    const graph::Plan plan{edges.on_device, shape};
    const std::size_t one_order = bytes_in_use() - before;
    forward.start_on_device(plan);
    EXPECT_EQ(bytes_in_use() - before, one_order);
    backward.start_on_device(plan);
    EXPECT_EQ(bytes_in_use() - before, plan.memory());
    EXPECT_EQ(plan.memory(), 3 * 400 * 16 + (21 + 16 + 5) * 8);
  }
  EXPECT_EQ(bytes_in_use(), before);
}

TEST_F(DeviceGraphPlan, SurvivesAFailedCall) {
  if (interpreter() == nullptr) GTEST_SKIP() << "needs the interpreter";
  const TwinEdges edges{shape, ids};
  GraphCase call{edges, {}};
  const graph::Plan plan{edges.on_device, shape};
  const std::size_t before = bytes_in_use();
  for (const auto& [fault, code] :
       {std::pair{&interpreter()->has_no_device_memory, ErrorCode::out_of_memory},
        {&interpreter()->fails_launches, ErrorCode::device}}) {
    *fault = true;
    EXPECT_TRUE(fails_with(code, "Plan", [&] { const graph::Plan other{edges.on_device, shape}; }));
    EXPECT_TRUE(fails_with(code, "rspmm", [&] { call.start_on_device(plan); }));
    *fault = false;
    EXPECT_EQ(bytes_in_use(), before);
  }
  call.start_on_device(plan);
  EXPECT_TRUE(call.device_agrees());
}

}  // namespace
}  // namespace allfold::testing
