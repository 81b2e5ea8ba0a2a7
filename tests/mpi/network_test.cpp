// Runs under ALLFOLD_PRETEND_NODES, with two or more nodes.
#include <gtest/gtest.h>

#include <numeric>

#include "allfold/allfold.hpp"
#include "core/settings.hpp"
#include "engine/topology.hpp"
#include "modelled_calls.hpp"
#include "mpi/collectives.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/mpich_rules.hpp"
#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

/// The world, or its even ranks and then its odd ones, which interleaves the nodes.
class ForcedWorld {
 public:
  explicit ForcedWorld(const std::string& algorithm = "auto", bool is_interleaved = false) {
    const int rank = Communicator{MPI_COMM_WORLD}.rank();
    MPI_Comm_split(MPI_COMM_WORLD, 0, is_interleaved ? rank % 2 : 0, &comm_);
    force(algorithm);
  }
  ForcedWorld(const ForcedWorld&) = delete;
  ForcedWorld& operator=(const ForcedWorld&) = delete;
  ~ForcedWorld() { MPI_Comm_free(&comm_); }

  void force(const std::string& algorithm) const {
    mpi::CommunicatorState::of(comm_).reconfigure(
        [&](engine::TeamOptions& options) { options.wish = schedule::Override::named(algorithm); });
  }
  [[nodiscard]] MPI_Comm handle() const { return comm_; }
  [[nodiscard]] Communicator api() const { return Communicator{comm_}; }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
};

std::vector<std::string> algorithms_to_force() {
  std::vector<std::string> names{"auto"};
  names.insert(names.end(), schedule::algorithm_names.begin(), schedule::algorithm_names.end());
  return names;
}

template <class Modelled>
void expect_served(const Modelled& call, MPI_Comm comm) {
  SCOPED_TRACE(call.description());
  EXPECT_EQ(mpi::perform(call.arguments(), {comm}), mpi::Reason::served);
  EXPECT_TRUE(call.is_right());
}

TEST(Network, PretendNodesFollowTheWorldRank) {
  const std::vector<int>& sizes = settings().pretend_nodes;
  ASSERT_FALSE(sizes.empty());
  const std::vector<int> nodes = engine::find_nodes(mpi::Ranks{MPI_COMM_WORLD});
  std::vector<int> expected;
  for (int node = 0; expected.size() < nodes.size(); ++node) {
    expected.insert(expected.end(), sizes[node % sizes.size()], node);
  }
  expected.resize(nodes.size());
  EXPECT_EQ(nodes, expected);
}

TEST(Network, EveryAlgorithmMatchesThePlainReference) {
  const std::uint64_t calls = Communicator{MPI_COMM_WORLD}.size() == 2 ? 16 : 6;
  std::uint64_t seed = 1000;
  for (const bool is_interleaved : {false, true}) {
    const ForcedWorld world{"auto", is_interleaved};
    for (const std::string& algorithm : algorithms_to_force()) {
      SCOPED_TRACE(algorithm);
      world.force(algorithm);
      for (const std::uint64_t end = seed + calls; seed < end; ++seed) {
        expect_served(ModelledFold{seed, world.handle(), seed % 8 == 0 ? 21 : 14}, world.handle());
        if (seed % 2 == 0) expect_served(ModelledMove{seed, world.handle()}, world.handle());
      }
    }
  }
}

TEST(Network, MessagesOfSeveralWindowsArriveWhole) {
  const ForcedWorld world;
  const Communicator comm = world.api();
  const auto ranks = static_cast<std::size_t>(comm.size());
  const std::size_t share = 600'001 / ranks;
  std::vector<std::int64_t> ramp(share * ranks);
  std::iota(ramp.begin(), ramp.end(), 0);
  std::vector<std::int64_t> summed(ramp.size());
  for (std::size_t at = 0; at < ramp.size(); ++at) summed[at] = ramp[at] * comm.size();
  for (const char* algorithm : {"auto", "ring", "halving_doubling", "binomial_tree"}) {
    SCOPED_TRACE(algorithm);
    world.force(algorithm);
    std::vector<std::int64_t> data = ramp;
    comm.allreduce(std::span{data}, sum);
    EXPECT_TRUE(data == summed);

    data = ramp;
    comm.reduce_scatter_block(MPI_IN_PLACE, data.data(), share, MPI_INT64_T, sum);
    std::vector<std::int64_t> all(ramp.size());
    comm.allgather(std::span{data}.first(share), std::span{all});
    EXPECT_TRUE(all == summed);

    comm.scatter(std::span{ramp}, std::span{data}.first(share), 1);
    comm.gather(std::span{data}.first(share), std::span{all}, 0);
    comm.bcast(std::span{all}, 0);
    EXPECT_TRUE(all == ramp);
  }
}

TEST(Network, AScattervStopsWhereItsSenderDoesAndReportsTruncation) {
  const ForcedWorld world;
  const Communicator comm = world.api();
  constexpr std::size_t chunk = 1 << 20;
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_BYTE, 0, 2, &spaced);
  MPI_Type_commit(&spaced);
  using Sizes = std::pair<std::size_t, std::size_t>;
  for (const auto& [sent, room] :
       {Sizes{5, 9}, {9, 5}, {chunk, chunk + 7}, {5, 2 * chunk}, {2 * chunk + 7, chunk}, {3, 3}}) {
    for (const std::size_t step : {1, 2}) {
      SCOPED_TRACE(fmt::format("{} sent, room for {}, step {}", sent, room, step));
      const std::vector<char> data(sent, 'd');
      const std::vector<std::size_t> counts(comm.size(), sent);
      const std::vector<std::ptrdiff_t> starts(comm.size(), 0);
      std::vector<char> got(step * std::max(sent, room) + 8, '-');
      std::vector<char> expected = got;
      const auto scatter = [&, count = room] {
        comm.scatterv(data.data(), counts, starts, MPI_BYTE,
                      comm.rank() == 0 ? MPI_IN_PLACE : got.data(), count,
                      step == 1 ? MPI_BYTE : spaced, 0);
      };
      if (sent > room && comm.rank() != 0) {
        EXPECT_TRUE(fails_with(ErrorCode::truncated, "rank 0 sent more", scatter));
        // What fits is unspecified after an error.
        std::copy_n(got.begin(), step * room, expected.begin());
      } else {
        if (sent < room && comm.rank() != 0) {
          EXPECT_TRUE(fails_with(ErrorCode::mismatch, "rank 0 sent less", scatter));
        } else {
          scatter();
        }
        for (std::size_t at = 0; comm.rank() != 0 && at < sent; ++at) expected[step * at] = 'd';
      }
      EXPECT_TRUE(got == expected);
    }
  }
  MPI_Type_free(&spaced);
}

TEST(Network, ABcastInHalvesFollowsTheRootsSize) {
  const ForcedWorld world{"flat_halving_doubling"};
  const Communicator comm = world.api();
  constexpr std::size_t sent = 100'003;
  std::vector<char> data(sent);
  for (std::size_t at = 0; at < sent; ++at) data[at] = static_cast<char>(at % 101);
  for (const std::size_t room : {sent + 1, 3 * sent, sent - 1, std::size_t{5}, sent}) {
    SCOPED_TRACE(room);
    const std::size_t count = comm.rank() == 1 ? room : sent;
    std::vector<char> expected(3 * sent + 8, '-');
    std::vector<char> got = expected;
    std::copy_n(data.begin(), std::min(count, sent), expected.begin());
    if (comm.rank() == 0) got = expected;
    const auto bcast = [&] {
      move_as_drop_in(
          {Collective::bcast, got.data(), {count}, MPI_CHAR, got.data(), {count}, MPI_CHAR, 0},
          world.handle());
    };
    if (count < sent) {
      EXPECT_TRUE(fails_with(ErrorCode::truncated, "rank 0 sent more", bcast));
    } else if (count > sent && mpi::is_mpich) {
      EXPECT_TRUE(fails_with(ErrorCode::mismatch, "rank 0 sent less", bcast));
    } else {
      bcast();
    }
    EXPECT_TRUE(got == expected);
  }
}

TEST(Network, TheUsersReceivesAndAttributesNeverSeeIt) {
  const ForcedWorld world;
  int copies = 0;
  int key = MPI_KEYVAL_INVALID;
  const auto count_copy = [](MPI_Comm, int, void* counter, void*, void*, int* keeps) {
    ++*static_cast<int*>(counter);
    *keeps = 0;
    return int{MPI_SUCCESS};
  };
  MPI_Comm_create_keyval(count_copy, MPI_COMM_NULL_DELETE_FN, &key, &copies);
  MPI_Comm_set_attr(world.handle(), key, nullptr);
  int heard = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world.handle(), &request);

  int ranks = 1;
  world.api().allreduce(std::span{&ranks, 1}, sum);
  const int said = -7;
  MPI_Send(&said, 1, MPI_INT, world.api().rank(), 0, world.handle());
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(ranks, world.api().size());
  EXPECT_EQ(heard, said);
  EXPECT_EQ(copies, 0);
  MPI_Comm_free_keyval(&key);
}

TEST(Network, AllRanksDeclineWhenOneHasReachedItsCap) {
  const int rank = Communicator{MPI_COMM_WORLD}.rank();
  node::Waiter waiter;
  std::vector<std::unique_ptr<engine::Link>> held;
  while (rank == 1 &&
         held.emplace_back(engine::Link::open(mpi::Ranks{MPI_COMM_SELF}, waiter, true))) {
    ASSERT_LE(held.size(), engine::Link::cap);
  }
  EXPECT_EQ(engine::Link::open(mpi::Ranks{MPI_COMM_WORLD}, waiter, true), nullptr);
  EXPECT_NE(engine::Link::open(mpi::Ranks{MPI_COMM_WORLD}, waiter, false), nullptr);
  held.clear();
  EXPECT_NE(engine::Link::open(mpi::Ranks{MPI_COMM_WORLD}, waiter, true), nullptr);
}

}  // namespace
}  // namespace allfold::testing
