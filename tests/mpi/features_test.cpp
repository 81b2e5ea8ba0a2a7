// Calls from the whole product of features, in which each rank has its own handle for the type.
#include <gtest/gtest.h>

#include "allfold/allfold.hpp"
#include "mpi/collectives.hpp"
#include "mpi/progress.hpp"
#include "support/drawn_collective.hpp"

namespace allfold::testing {
namespace {

class Features : public ::testing::Test {
 protected:
  Features() {
    MPI_Type_dup(MPI_DOUBLE, &twin_);
    MPI_Type_create_resized(MPI_DOUBLE, 0, 2 * sizeof(double), &spaced_);
    MPI_Type_commit(&spaced_);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm_);
  }
  ~Features() override {
    MPI_Type_free(&twin_);
    MPI_Type_free(&spaced_);
    MPI_Comm_free(&comm_);
  }

  /// `form` is a communicator, or its nonblocking or persistent form.
  auto issue(const auto& form, DrawnCollective& drawn, std::uint64_t seed) const {
    const auto type_for = [&](const DrawnCollective::Side& side) -> AnyType {
      if (side.stride != 1) return spaced_;
      return std::array<AnyType, 3>{MPI_DOUBLE, twin_, type_of<double>()}[(seed + form.rank()) % 3];
    };
    DrawnCollective::Side& from = drawn.send;
    DrawnCollective::Side& to = drawn.receive;
    const bool scatters = drawn.kind == Collective::scatter;
    const void* in = drawn.in_place && !scatters ? MPI_IN_PLACE : from.data();
    void* out = drawn.in_place && scatters ? MPI_IN_PLACE : to.data();
    const AnyType sent = type_for(from);
    const AnyType type = type_for(to);
    const std::size_t count = to.counts[0];
    const AnyOp op = drawn.averages ? AnyOp{avg} : AnyOp{drawn.op};
    const Options& options = drawn.options;
    const int root = drawn.root;
    using enum Function;
    switch (function_for(drawn.kind, drawn.varies)) {
      case allreduce: return form.allreduce(in, out, count, type, op, options);
      case reduce: return form.reduce(in, out, count, type, op, root, options);
      case reduce_scatter: return form.reduce_scatter(in, out, from.counts, type, op, options);
      case reduce_scatter_block:
        return form.reduce_scatter_block(in, out, count, type, op, options);
      case scan: return form.scan(in, out, count, type, op, options);
      case exscan: return form.exscan(in, out, count, type, op, options);
      case bcast:
        return form.bcast((form.rank() == root ? from : to).data(), count, type, root, options);
      case gather: return form.gather(in, count, sent, out, count, type, root, options);
      case gatherv:
        return form.gatherv(in, from.counts[0], sent, out, to.counts, to.starts, type, root,
                            options);
      case scatter: return form.scatter(in, count, sent, out, count, type, root, options);
      case scatterv:
        return form.scatterv(in, from.counts, from.starts, sent, out, count, type, root, options);
      case allgather: return form.allgather(in, count, sent, out, count, type, options);
      case allgatherv:
        return form.allgatherv(in, from.counts[0], sent, out, to.counts, to.starts, type, options);
      case alltoall: return form.alltoall(in, count, sent, out, count, type, options);
      case alltoallv:
        return form.alltoallv(in, from.counts, from.starts, sent, out, to.counts, to.starts, type,
                              options);
      default: return form.barrier();
    }
  }

  /// Each call comes twice, so that the second finds what the first has left in the cache.
  void check(const Communicator& comm, std::uint64_t seed) const {
    DrawnCollective drawn{seed, comm.rank(), comm.size()};
    SCOPED_TRACE(drawn.description());
    Request request;
    const auto run = [&](int round) {
      drawn.fill(round);
      if (drawn.timing == Timing::blocking) return issue(comm, drawn, seed);
      if (drawn.timing == Timing::nonblocking) return issue(comm.nonblocking(), drawn, seed).wait();
      if (round == 0) request = issue(comm.persistent(), drawn, seed);
      request.start();
      request.wait();
    };
    const bool lacks_threads = drawn.options.error_bound && drawn.timing != Timing::blocking &&
                               comm.size() > 1 && !mpi::Ranks{comm_}.is_thread_safe();
    if (drawn.must_be_refused()) {
      EXPECT_THROW(run(0), Error);
    } else if (!lacks_threads) {
      for (const int round : {0, 1}) {
        run(round);
        ASSERT_TRUE(drawn.is_right()) << "round " << round;
      }
    }
  }

  MPI_Comm comm_ = MPI_COMM_NULL;

 private:
  MPI_Datatype twin_ = MPI_DATATYPE_NULL;
  MPI_Datatype spaced_ = MPI_DATATYPE_NULL;
};

TEST_F(Features, EveryMixWorksOrIsRefusedAsTheManualSays) {
  const Communicator comm{comm_};
  for (std::uint64_t seed = 0; seed < (comm.size() > 2 ? 120 : 500); ++seed) check(comm, seed);
}

TEST_F(Features, NonblockingCallsWorkOnACommunicatorThatIsNotSetUp) {
  const Communicator comm{comm_};
  for (std::uint64_t seed = 1000; seed < (comm.size() > 2 ? 1200 : 1600); ++seed) {
    const DrawnCollective drawn{seed, comm.rank(), comm.size()};
    if (drawn.timing == Timing::nonblocking && !drawn.options.error_bound) check(comm, seed);
  }
  EXPECT_EQ(mpi::CommunicatorState::of(comm_).team(), nullptr);
}

TEST_F(Features, PlainCallsDoNotUpsetALaterCompressedOne) {
  const Communicator comm{comm_};
  std::array<double, 8> data{1, 2};
  comm.bcast(std::span{data}, 0);
  comm.bcast(std::span{data}, 0);
  comm.allreduce(std::span{data}, sum, {.error_bound = 1e-3});
  EXPECT_NEAR(data[1], 2 * comm.size(), 1e-3);
}

TEST_F(Features, ARecalledCallStillChecksItsBuffers) {
  const Communicator comm{comm_};
  std::array<int, 6> data{1, 2};
  comm.allreduce(data.data(), &data[2], 2, MPI_INT, sum);
  EXPECT_THROW(comm.allreduce(data.data(), &data[1], 2, MPI_INT, sum), Error);
  EXPECT_THROW(comm.allreduce(nullptr, &data[2], 2, MPI_INT, sum), Error);
  comm.allreduce(&data[2], &data[4], 2, MPI_INT, sum);
  EXPECT_EQ(data[5], 2 * comm.size() * comm.size());
}

TEST_F(Features, AnAverageOfHalvesNeitherOverflowsNorRoundsTwice) {
  const Communicator comm{comm_};
  std::array halves{Float16::from_float(60000)};
  comm.allreduce(std::span{halves}, avg);
  EXPECT_EQ(static_cast<float>(halves[0]), 60000);
  std::array integers{1};
  EXPECT_THROW(comm.allreduce(std::span{integers}, avg), Error);
}

TEST_F(Features, AFreedCommunicatorsTeamServesTheNextOfTheSameRanksOnly) {
  const int rank = Communicator{comm_}.rank();
  const auto team_id_of = [&](int order) {
    MPI_Comm split = MPI_COMM_NULL;
    MPI_Comm_split(comm_, 0, order * rank, &split);
    const Communicator comm{split};
    std::array first{rank};
    comm.bcast(std::span{first}, 0);
    EXPECT_EQ(first[0], order > 0 ? 0 : comm.size() - 1);
    const auto& team = mpi::CommunicatorState::of(split).team();
    const std::int64_t id = team ? team->id() : order;
    MPI_Comm_free(&split);
    return id;
  };
  team_id_of(1);  // Earlier tests may have left teams on some ranks only.
  const std::int64_t id = team_id_of(1);
  EXPECT_NE(team_id_of(-1), id);
  EXPECT_EQ(team_id_of(1), id);
}

}  // namespace
}  // namespace allfold::testing
