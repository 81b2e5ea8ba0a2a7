// The random collectives again, with each buffer of each rank in a random kind of memory.
#include "../mpi/modelled_calls.hpp"
#include "device_twin.hpp"
#include "mpi/collectives.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/progress.hpp"

namespace allfold::testing {
namespace {

using memory::MemoryKind;

/// Moves a modelled call's buffers, and brings them back for its check.
template <class Arguments>
class MovedCall {
 public:
  MovedCall(const ModelledCall& call, const Arguments& original, std::uint64_t seed,
            bool all_on_device)
      : arguments{original}, call_{call} {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    Random random{seed * 64 + static_cast<std::uint64_t>(rank)};
    for (const ModelledBuffer* buffer : call.buffers()) {
      const DeviceTwin& twin = twins_.emplace_back(
          buffer->bytes(), static_cast<MemoryKind>(draw(random, all_on_device ? 2 : 0, 3)));
      if (arguments.send == buffer->base()) arguments.send = twin.at(buffer->base());
      if (arguments.receive == buffer->base()) arguments.receive = twin.at(buffer->base());
    }
  }

  [[nodiscard]] bool is_right() const {
    for (const DeviceTwin& twin : twins_) twin.download();
    return call_.is_right();
  }

  Arguments arguments;

 private:
  const ModelledCall& call_;
  std::vector<DeviceTwin> twins_;
};

enum class Rings : std::uint8_t { pinned, ipc };

/// Small rings, so that short messages go round them many times.
class DeviceMatrix : public OnDevice, public ::testing::WithParamInterface<Rings> {
 protected:
  DeviceMatrix() {
    for (const MPI_Comm comm : {communicators.pick(2), communicators.pick(3)}) {
      mpi::CommunicatorState::of(comm).reconfigure([](engine::TeamOptions& options) {
        options.devices = {Bytes{9 << 10}, 128 << 10, 64 << 10, GetParam() == Rings::ipc};
      });
    }
  }
  ~DeviceMatrix() override {
    engine::Team& team = *mpi::CommunicatorState::of(communicators.pick(2)).team();
    if (team.ranks() == 1 || team.map().nodes() > 1) return;
    const engine::DeviceNode* node = team.devices().node();
    EXPECT_TRUE(node != nullptr && node->uses_ipc() == (GetParam() == Rings::ipc));
  }

  [[nodiscard]] MPI_Comm comm_for(std::uint64_t seed) const {
    return communicators.pick(seed % 5 == 4 ? 3 : 2);
  }

  static constexpr std::uint64_t seeds = 50;
  const Communicators communicators;
};

INSTANTIATE_TEST_SUITE_P(Device, DeviceMatrix, ::testing::Values(Rings::pinned, Rings::ipc));

TEST_P(DeviceMatrix, CollectivesMatchThePlainReference) {
  const std::uint64_t first = GetParam() == Rings::ipc ? seeds : 0;
  for (std::uint64_t seed = first; seed < first + seeds; ++seed) {
    const int size_bits = seed % 16 == 0 ? 21 : 18;
    const ModelledFold fold{seed, comm_for(seed), size_bits};
    const MovedCall moved_fold{fold, fold.arguments(), seed, seed % 3 != 0};
    mpi::perform(moved_fold.arguments, {comm_for(seed)});
    ASSERT_TRUE(moved_fold.is_right()) << fold.description();

    const ModelledMove move{seed, comm_for(seed)};
    const MovedCall moved_move{move, move.arguments(), seed, seed % 3 != 0};
    mpi::perform(moved_move.arguments, {comm_for(seed)});
    ASSERT_TRUE(moved_move.is_right()) << move.description();
  }
}

using ForwardedOnDevice = OnDevice;

TEST_F(ForwardedOnDevice, TheMpiNeverSeesADevicePointer) {
  for (std::uint64_t seed = 0; seed < 40; seed += 10) {
    MPI_Comm young = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &young);
    for (std::uint64_t call = seed; call < seed + 10; ++call) {
      const ModelledMove move{call, young};
      const MovedCall moved{move, move.arguments(), call, false};
      move_as_drop_in(moved.arguments, young);
      ASSERT_TRUE(moved.is_right()) << move.description();
    }
    MPI_Comm_free(&young);
  }
}

TEST_F(ForwardedOnDevice, NonblockingReductionsMatchThePlainReference) {
  // Only the first is set up, so the other's calls are forwarded.
  const Communicators communicators;
  mpi::perform(mpi::MoveArguments{Collective::barrier}, {communicators.pick(0)});
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const MPI_Comm comm = communicators.pick(seed % 2 * 2);
    const ModelledFold fold{seed, comm};
    const MovedCall moved{fold, fold.arguments(), seed, false};
    const auto call =
        mpi::defer(moved.arguments, {.comm = comm, .timing = Timing::nonblocking}).call;
    mpi::wait_until([&] { return call->progress(); });
    ASSERT_TRUE(moved.is_right()) << fold.description();
  }
}

}  // namespace
}  // namespace allfold::testing
