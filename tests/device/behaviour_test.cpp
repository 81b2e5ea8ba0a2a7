#include <numeric>

#include "allfold/allfold.hpp"
#include "device_twin.hpp"
#include "memory/device/lane.hpp"
#include "mpi/communicator_state.hpp"
#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

using Floats = std::vector<float>;

/// A communicator of the test's own, and a message that is long enough for the devices' channel.
class Fresh {
 protected:
  Fresh() = default;
  ~Fresh() { MPI_Comm_free(&handle); }

  [[nodiscard]] Floats all(int value) const { return Floats(length, static_cast<float>(value)); }
  [[nodiscard]] const engine::DeviceNode* device_node() const {
    return mpi::CommunicatorState::of(handle).team()->devices().node();
  }
  [[nodiscard]] bool is_one_node() const {
    const auto& team = mpi::CommunicatorState::of(handle).team();
    return team && team->ranks() > 1 && team->map().nodes() == 1;
  }

  static constexpr std::size_t length = 700'001;
  MPI_Comm handle = [] {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    return copy;
  }();
  Communicator comm{handle};
};

class DeviceApi : public OnDevice, protected Fresh {};

class DeviceFaults : public OnFakeDevice, protected Fresh {
 protected:
  ~DeviceFaults() override {
    if (fake() == nullptr) return;
    EXPECT_EQ(fake()->open_ranges, 0);
    *fake() = {.device_bytes = fake()->device_bytes, .pinned_bytes = fake()->pinned_bytes};
  }

  [[nodiscard]] bool is_last() const { return comm.rank() == comm.size() - 1; }

  /// Copies items whose data starts 40 bytes past their base, through staging.
  [[nodiscard]] static bool copies_past_a_lower_bound(std::int64_t staging_error,
                                                      std::int64_t source_error) {
    MPI_Datatype shifted = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(1, 4, std::array{10}.data(), MPI_INT, &shifted);
    MPI_Type_commit(&shifted);
    std::vector<int> numbers(14);
    std::iota(numbers.begin(), numbers.end(), 0);
    DeviceVector<int> in{numbers};
    std::vector<int> out(14);
    fake()->staging_error = staging_error;
    fake()->source_error = source_error;
    reduce_local(in.data(), out.data(), 1, shifted, sum);
    fake()->source_error = 0;
    MPI_Type_free(&shifted);
    return out[9] == 0 && out[10] == 10 && out[13] == 13;
  }

  static void set_ipc(MPI_Comm target, bool is_tried) {
    mpi::CommunicatorState::of(target).reconfigure(
        [&](engine::TeamOptions& options) { options.devices.tries_ipc = is_tried; });
  }
};

TEST_F(DeviceApi, CompressedCallsGiveTheBitsThatTheyGiveOnTheHost) {
  const Options options{.error_bound = 0.3};
  Floats host(length);
  std::iota(host.begin(), host.end(), static_cast<float>(comm.rank()) / 7);
  DeviceVector device{host};
  const auto run = [&](std::span<float> data) {
    comm.allreduce(data, sum, options);
    comm.allgather(MPI_IN_PLACE, 0, MPI_FLOAT, data.data(), length / comm.size(), MPI_FLOAT,
                   {.error_bound = 2});
  };
  const bool uses_device = comm.rank() != 1;
  Floats other = host;
  run(host);
  run(uses_device ? device.span() : std::span{other});
  EXPECT_TRUE((uses_device ? device.read() : other) == host);
  EXPECT_NEAR(host[1000], 1000 * comm.size(), 3);
}

TEST_F(DeviceApi, ACallComesAfterTheWorkOnItsStream) {
  const memory::Stream stream = memory::device()->create_stream(0);
  const Options options{.stream = static_cast<CUstream_st*>(stream.handle)};
  DeviceVector data{all(0)};
  for (int value = 1; value < 5; ++value) {
    data.write_later(all(value), stream.handle);
    comm.allreduce(data.span(), sum, options);
    EXPECT_EQ(data.read(), all(value * comm.size()));
  }
  data.write_later(all(7), nullptr);
  comm.allreduce(data.span(), max);
  EXPECT_EQ(data.read(), all(7));
  memory::device()->destroy(stream);
}

TEST_F(DeviceApi, APersistentReductionReadsTheDeviceAtEachStart) {
  DeviceVector in{all(0)};
  DeviceVector out{all(0)};
  Request request = comm.persistent().allreduce(in.span(), out.span(), sum);
  for (int value = 1; value < 3; ++value) {
    in.write_later(all(value), nullptr);
    request.start();
    request.wait();
    EXPECT_EQ(out.read(), all(value * comm.size()));
  }
}

TEST_F(DeviceApi, SumsThatRoundOnceGiveTheBitsOfTheHost) {
  std::vector<BFloat16> narrow(length);
  Floats wide(length);
  for (std::size_t i = 0; i < length; ++i)
    narrow[i] =
        BFloat16::from_float(wide[i] = 1.0F / static_cast<float>(1 + i % 997 + 3 * comm.rank()));
  DeviceVector narrow_twin{narrow};
  DeviceVector wide_twin{wide};
  EXPECT_EQ(comm.sum_of(std::span<const float>{wide_twin.span()}),
            comm.sum_of(std::span<const float>{wide}));
  comm.allreduce(narrow_twin.span(), sum);
  comm.allreduce(std::span{narrow}, sum);
  EXPECT_TRUE(std::ranges::equal(narrow_twin.read(), narrow, {}, &BFloat16::bits, &BFloat16::bits));
  comm.allreduce(wide_twin.span(), sum, {.reproducible = true});
  comm.allreduce(std::span{wide}, sum, {.reproducible = true});
  EXPECT_EQ(wide_twin.read(), wide);
}

TEST_F(DeviceApi, ReduceLocalTakesAnyMixOfMemoryAndAnyOp) {
  DeviceVector in{all(2)};
  DeviceVector inout{all(3)};
  Floats host = all(4);
  reduce_local(in.span(), inout.span(), prod);
  reduce_local(std::span{host}, inout.span(), sum);
  reduce_local(in.span(), inout.span(), make_op<float>(std::minus<>{}));
  reduce_local(inout.span(), std::span{host}, sum);
  EXPECT_EQ(host, all(2 - (2 * 3 + 4) + 4));
  DeviceVector<long double> wide{{1, 2}};
  reduce_local(wide.span().first(1), wide.span().last(1), sum);
  EXPECT_EQ(wide.read()[1], 3);
}

TEST_F(DeviceFaults, TheArithmeticOfALargeCallStaysOnTheDevice) {
  DeviceVector data{all(1)};
  const std::size_t before = fake()->combines;
  comm.allreduce(data.span(), sum);
  EXPECT_EQ(fake()->combines > before, is_one_node());
}

TEST_F(DeviceFaults, AllRanksFallBackIfOneIsRefusedIpc) {
  set_ipc(handle, true);
  fake()->refuses_ipc = is_last();
  DeviceVector data{all(1)};
  comm.allreduce(data.span(), sum);
  EXPECT_EQ(data.read(), all(comm.size()));
  EXPECT_TRUE(!is_one_node() || (device_node() != nullptr && !device_node()->uses_ipc()));
}

TEST_F(DeviceFaults, AllRanksStageIfOneIsRefusedPinning) {
  set_ipc(handle, false);
  fake()->refuses_pinning = is_last();
  DeviceVector data{all(1)};
  const FakeControls before = *fake();
  comm.allreduce(data.span(), sum);
  EXPECT_EQ(data.read(), all(comm.size()));
  EXPECT_EQ(fake()->combines, before.combines);
  EXPECT_EQ(fake()->device_bytes, before.device_bytes);
}

TEST_F(DeviceFaults, ARingThatAnEarlierPeerMayHaveOpenOutlastsARefusal) {
  set_ipc(handle, true);
  DeviceVector data{all(1)};
  MPI_Comm earlier = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &earlier);
  set_ipc(earlier, true);
  Communicator{earlier}.allreduce(data.span(), max);
  MPI_Comm_free(&earlier);
  const std::size_t before = fake()->device_bytes;
  fake()->refuses_ipc = is_last();
  comm.allreduce(data.span(), max);
  EXPECT_GE(fake()->device_bytes, before);
}

TEST_F(DeviceFaults, RunningOutOfDeviceMemoryFreesWhatWasTakenAndLeavesNoRankWaiting) {
  set_ipc(handle, true);
  engine::DeviceNode::free_retired_rings();
  DeviceVector data{all(1)};
  const std::size_t before = fake()->device_bytes;
  fake()->has_no_device_memory = is_last();
  comm.allreduce(data.span(), sum);
  EXPECT_EQ(data.read(), all(comm.size()));
  EXPECT_EQ(fake()->device_bytes, before);
}

TEST_F(DeviceFaults, AnErrorOnOneRankReachesAllOfItsNode) {
  Floats first{1};
  comm.allreduce(std::span{first}, sum);
  if (!is_one_node()) GTEST_SKIP() << "needs ranks on one node";
  DeviceVector data{all(1)};
  fake()->fails_launches = is_last();
  EXPECT_TRUE(fails_with(is_last() ? ErrorCode::device : ErrorCode::invalid_communicator,
                         is_last() ? "fails to launch" : "gave up",
                         [&] { comm.allreduce(data.span(), sum); }));
}

TEST_F(DeviceFaults, PinnedMemoryIsPooledAndBounded) {
  memory::Lane::free_idle_lanes();
  DeviceVector data{all(1)};
  Floats host = all(0);
  const std::size_t before = fake()->pinned_bytes;
  for (int repeat = 0; repeat < 3; ++repeat) reduce_local(data.span(), std::span{host}, sum);
  EXPECT_EQ(fake()->pinned_bytes - before, memory::Lane::pinned_size.value());
  memory::Lane::free_idle_lanes();
  fake()->has_no_pinned_memory = true;
  EXPECT_TRUE(fails_with(ErrorCode::out_of_memory, "out of memory",
                         [&] { reduce_local(data.span(), std::span{host}, sum); }));
  EXPECT_EQ(host, all(3));
}

TEST_F(DeviceFaults, BothFormsOfTheReportedFaultAreCaught) {
  EXPECT_TRUE(copies_past_a_lower_bound(0, 0));
  EXPECT_FALSE(copies_past_a_lower_bound(0, -40));
  EXPECT_TRUE(fails_with(ErrorCode::device, "outside its allocations",
                         [] { std::ignore = copies_past_a_lower_bound(-40, 0); }));
}

}  // namespace
}  // namespace allfold::testing
