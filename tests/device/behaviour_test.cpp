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

  static constexpr std::size_t length = 300'001;
  MPI_Comm handle = [] {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    return copy;
  }();
  Communicator comm{handle};
};

class DeviceApi : public OnDevice, protected Fresh {};
class WithoutModule : public InInterpreter, protected Fresh {};

class DeviceFaults : public InInterpreter, protected Fresh {
 protected:
  [[nodiscard]] bool is_last() const { return comm.rank() == comm.size() - 1; }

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

TEST_F(DeviceFaults, TheDataOfALargeCallStaysOnTheDevice) {
  DeviceVector data{all(1)};
  for (const bool reproducible : {false, true}) {
    interpreter()->counts = {};
    comm.allreduce(data.span(), sum, {.reproducible = reproducible});
    EXPECT_EQ(interpreter()->counts.launches > 0, is_one_node());
    EXPECT_EQ(interpreter()->counts.bus_bytes, 0U);
  }
}

TEST_F(DeviceFaults, AllRanksFallBackIfOneIsRefusedIpc) {
  set_ipc(handle, true);
  interpreter()->refuses_ipc = is_last();
  DeviceVector data{all(1)};
  comm.allreduce(data.span(), sum);
  EXPECT_EQ(data.read(), all(comm.size()));
  EXPECT_TRUE(!is_one_node() || (device_node() != nullptr && !device_node()->uses_ipc()));
}

TEST_F(DeviceFaults, AllRanksStageIfOneIsRefusedPinning) {
  set_ipc(handle, false);
  interpreter()->refuses_pinning = is_last();
  DeviceVector data{all(1)};
  const ptx::Controls before = *interpreter();
  comm.allreduce(data.span(), sum);
  EXPECT_EQ(data.read(), all(comm.size()));
  EXPECT_EQ(interpreter()->counts.launches, before.counts.launches);
  EXPECT_EQ(interpreter()->device_bytes, before.device_bytes);
}

TEST_F(DeviceFaults, ARingThatAnEarlierPeerMayHaveOpenOutlastsARefusal) {
  set_ipc(handle, true);
  DeviceVector data{all(1)};
  MPI_Comm earlier = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &earlier);
  set_ipc(earlier, true);
  Communicator{earlier}.allreduce(data.span(), max);
  MPI_Comm_free(&earlier);
  const std::size_t before = interpreter()->device_bytes;
  interpreter()->refuses_ipc = is_last();
  comm.allreduce(data.span(), max);
  EXPECT_GE(interpreter()->device_bytes, before);
}

TEST_F(DeviceFaults, RunningOutOfDeviceMemoryFreesWhatWasTakenAndLeavesNoRankWaiting) {
  set_ipc(handle, true);
  engine::DeviceNode::free_retired_rings();
  DeviceVector data{all(1)};
  const std::size_t before = interpreter()->device_bytes;
  interpreter()->has_no_device_memory = is_last();
  comm.allreduce(data.span(), sum);
  EXPECT_EQ(data.read(), all(comm.size()));
  EXPECT_EQ(interpreter()->device_bytes, before);
}

TEST_F(DeviceFaults, AnErrorOnOneRankReachesAllOfItsNode) {
  Floats first{1};
  comm.allreduce(std::span{first}, sum);
  if (!is_one_node()) GTEST_SKIP() << "needs ranks on one node";
  DeviceVector data{all(1)};
  interpreter()->fails_launches = is_last();
  EXPECT_TRUE(fails_with(is_last() ? ErrorCode::device : ErrorCode::invalid_communicator,
                         is_last() ? "failed to launch" : "gave up",
                         [&] { comm.allreduce(data.span(), sum); }));
}

TEST_F(DeviceFaults, PinnedMemoryIsPooledAndBounded) {
  memory::Lane::free_idle_lanes();
  DeviceVector data{all(1)};
  Floats host = all(0);
  const std::size_t before = interpreter()->pinned_bytes;
  for (int repeat = 0; repeat < 3; ++repeat) reduce_local(data.span(), std::span{host}, sum);
  EXPECT_EQ(interpreter()->pinned_bytes - before, memory::Lane::pinned_size.value());
  memory::Lane::free_idle_lanes();
  interpreter()->has_no_pinned_memory = true;
  EXPECT_TRUE(fails_with(ErrorCode::out_of_memory, "out of memory",
                         [&] { reduce_local(data.span(), std::span{host}, sum); }));
  EXPECT_EQ(host, all(3));
}

TEST_F(DeviceFaults, StagingFromTheWrongSideOfALowerBoundIsCaught) {
  DeviceVector data{all(1)};
  memory::Lane lane{0};
  interpreter()->expects_faults = true;
  EXPECT_TRUE(fails_with(ErrorCode::device, "outside any allocation", [&] {
    lane.queue().copy(std::as_bytes(data.span()).data(), lane.pinned() - 40, 64);
    lane.queue().synchronize();
  }));
}

TEST_F(DeviceFaults, ACompressedSumMovesOnlyCompressedBytesOverTheBus) {
  DeviceVector data{all(1)};
  interpreter()->counts = {};
  comm.allreduce(data.span(), sum, {.error_bound = 1e-3});
  EXPECT_LT(interpreter()->counts.bus_bytes, length * sizeof(float) / 100);
  EXPECT_NEAR(data.read().back(), comm.size(), 1e-3);
}

TEST_F(DeviceFaults, ANonblockingCallStartsWithoutWaitingAndStaysOnTheDevice) {
  if (comm.size() == 1) GTEST_SKIP() << "one rank has nothing to overlap";
  comm.barrier();
  if (!is_one_node()) GTEST_SKIP() << "needs ranks on one node";
  const memory::Stream stream = memory::device()->create_stream(0);
  DeviceVector data{all(0)};
  interpreter()->delays_all_work = true;
  data.write_later(all(2), stream.handle);
  interpreter()->counts = {};
  Request request = comm.nonblocking().allreduce(
      data.span(), sum, {.stream = static_cast<CUstream_st*>(stream.handle)});
  EXPECT_FALSE(request.test());
  EXPECT_EQ(interpreter()->counts.synchronisations, 0U);
  memory::device()->synchronize(stream);
  interpreter()->counts = {};
  request.wait();
  EXPECT_EQ(interpreter()->counts.bus_bytes, 0U);
  EXPECT_EQ(data.read(), all(2 * comm.size()));
  memory::device()->destroy(stream);
}

TEST_F(WithoutModule, DeviceMemoryIsRefusedByNameAndHostMemoryWorks) {
  float* memory = nullptr;
  from_driver<int(int)>("cudaSetDevice")(0);
  from_driver<int(float**, std::size_t)>("cudaMalloc")(&memory, length * sizeof(float));
  Floats host = all(1);
  comm.allreduce(std::span{host}, sum);
  EXPECT_EQ(host, all(comm.size()));
  const std::span data{memory, length};
  std::vector<std::byte> packed(max_compressed_size<float>(length));
  EXPECT_TRUE(fails_with(ErrorCode::device, "liballfold_cuda.so",
                         [&] { compress(data, packed, {.error_bound = 1}); }));
  EXPECT_TRUE(
      fails_with(ErrorCode::device, "liballfold_cuda.so", [&] { comm.allreduce(data, sum); }));
}

}  // namespace
}  // namespace allfold::testing
