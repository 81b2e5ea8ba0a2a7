// Random calls against a plain gather-and-fold reference, with a guard byte in every hole.
#include "mpi/collectives.hpp"

#include <gtest/gtest.h>

#include "modelled_calls.hpp"

namespace allfold::testing {
namespace {

constexpr std::uint64_t seeds = 300;

/// As on a communicator without resources.
void forward(const auto& arguments, const mpi::CommunicatorState& state) {
  const mpi::CheckedCall checked{arguments, {state.handle()}, state};
  const engine::Route route = engine::plan({2, mpi::Reason::no_resources}, checked.signature);
  mpi::Forwarded{checked, route.form, state, MPI_INFO_NULL}.run();
}

TEST(Collectives, ReductionsMatchAPlainFold) {
  const Communicators communicators;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const MPI_Comm comm = communicators.pick(seed);
    const ModelledFold fold{seed, comm};
    SCOPED_TRACE(fold.description());
    mpi::perform(fold.arguments(), {comm});
    ASSERT_TRUE(fold.is_right());
  }
}

TEST(Collectives, MoversMatchAPlainCopy) {
  const Communicators communicators;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const MPI_Comm comm = communicators.pick(seed);
    const ModelledMove move{seed, comm};
    SCOPED_TRACE(move.description());
    mpi::perform(move.arguments(), {comm});
    ASSERT_TRUE(move.is_right());
  }
}

TEST(Collectives, ReductionsThatTheMpiCarriesMatchAPlainFold) {
  for (std::uint64_t seed = 0; seed < seeds / 6; ++seed) {
    const ModelledFold fold{seed, MPI_COMM_WORLD, seed % 5 == 0 ? 22 : 14};
    SCOPED_TRACE(fold.description());
    const mpi::CommunicatorState& state = mpi::CommunicatorState::of(MPI_COMM_WORLD);
    forward(fold.arguments(), state);
    ASSERT_TRUE(fold.is_right());
  }
}

TEST(Collectives, MoversThatTheMpiCarriesMatchAPlainCopy) {
  const Communicators communicators;
  for (std::uint64_t seed = 0; seed < seeds / 2; ++seed) {
    const mpi::CommunicatorState& state = mpi::CommunicatorState::of(communicators.pick(seed));
    if (state.size() == 1)
      continue;  // Never forwarded: there MPICH's allgatherv drops a displacement.
    const ModelledMove move{seed, state.handle()};
    SCOPED_TRACE(move.description());
    forward(move.arguments(), state);
    ASSERT_TRUE(move.is_right());
  }
}

TEST(Collectives, RanksAgreeOnWhenAYoungCommunicatorIsSetUp) {
  MPI_Comm young = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &young);
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    const ModelledMove move{seed, young};
    SCOPED_TRACE(move.description());
    move_as_drop_in(move.arguments(), young);
    ASSERT_TRUE(move.is_right());
  }
  const mpi::CommunicatorState& state = mpi::CommunicatorState::of(young);
  EXPECT_EQ(state.team() != nullptr, state.size() > 1);
  MPI_Comm_free(&young);
}

}  // namespace
}  // namespace allfold::testing
