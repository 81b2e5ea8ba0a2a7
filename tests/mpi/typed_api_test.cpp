#include <gtest/gtest.h>

#include <numeric>

#include "allfold/allfold.hpp"
#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

using Ints = std::vector<int>;

class TypedApi : public ::testing::Test {
 protected:
  /// Each rank's number, as many times as that number.
  [[nodiscard]] Ints staircase() const {
    Ints steps;
    for (int step = 0; step < ranks; ++step) steps.insert(steps.end(), step, step);
    return steps;
  }

  [[nodiscard]] std::vector<std::size_t> step_lengths() const {
    std::vector<std::size_t> lengths(ranks);
    std::iota(lengths.begin(), lengths.end(), 0);
    return lengths;
  }

  Communicator world{MPI_COMM_WORLD};
  int rank = world.rank();
  int ranks = world.size();
  int last = ranks - 1;
  const Ints own{rank + 1};
  Ints result{-1};
};

TEST_F(TypedApi, ReduceGivesTheRootAloneAResult) {
  world.reduce(std::span{own}, std::span{result}.first(rank == last ? 1 : 0), sum, last);
  EXPECT_EQ(result[0], rank == last ? ranks * (ranks + 1) / 2 : -1);
  result = own;
  world.reduce(std::span{result}, max, 0);
  EXPECT_EQ(result[0], rank == 0 ? ranks : rank + 1);
}

TEST_F(TypedApi, TheSharedAllocatorServesVectorsOfAnySize) {
  const Communicator all{MPI_COMM_WORLD};
  std::vector<int, SharedAllocator<int>> data;
  for (const int count : {3, 100'003}) {
    data.assign(count, 2);
    all.allreduce(std::span{data}, sum);
    EXPECT_EQ(std::ranges::count(data, 2 * all.size()), count);
  }
  EXPECT_THROW(std::ignore = data.get_allocator().allocate(SIZE_MAX / 2), std::bad_alloc);
}

TEST_F(TypedApi, ScansFoldTheLowerRanks) {
  world.exscan(std::span{own}, std::span{result}, sum);
  EXPECT_EQ(result[0], rank == 0 ? -1 : rank * (rank + 1) / 2);
  world.scan(std::span{own}, std::span{result}, sum);
  EXPECT_EQ(result[0], (rank + 1) * (rank + 2) / 2);
  result = own;
  world.exscan(std::span{result}, max);
  world.scan(std::span{result}, max);
  EXPECT_EQ(result[0], std::max(rank, 1));
}

TEST_F(TypedApi, ReduceScatterGivesEachRankItsShare) {
  const Ints steps = staircase();
  Ints share(rank);
  world.reduce_scatter(std::span{steps}, std::span{share}, step_lengths(), sum);
  EXPECT_EQ(share, Ints(rank, rank * ranks));
  const Ints ones(ranks, 1);
  world.reduce_scatter_block(std::span{ones}, std::span{result}, sum);
  EXPECT_EQ(result[0], ranks);
}

TEST_F(TypedApi, MoversTakeEqualShares) {
  Ints all(ranks);
  world.allgather(std::span{own}, std::span{all});
  EXPECT_EQ(all.back(), ranks);
  world.scatter(std::span{all}, std::span{result}, last);
  EXPECT_EQ(result, own);
  Ints gathered(rank == 0 ? ranks : 0);
  world.gather(std::span{own}, std::span{gathered}, 0);
  gathered.resize(ranks);
  world.bcast(std::span{gathered}, 0);
  EXPECT_EQ(gathered, all);
}

TEST_F(TypedApi, MoversTakeVaryingShares) {
  const Ints step(rank, rank);
  Ints all(staircase().size());
  world.allgatherv(std::span{step}, std::span{all}, step_lengths());
  EXPECT_EQ(all, staircase());
  const auto counts = rank == last ? step_lengths() : std::vector<std::size_t>{};
  Ints gathered(rank == last ? all.size() : 0);
  world.gatherv(std::span{step}, std::span{gathered}, counts, last);
  Ints returned(rank);
  world.scatterv(std::span{gathered}, counts, std::span{returned}, last);
  EXPECT_EQ(returned, step);
}

TEST_F(TypedApi, DisplacementsMayBeNegative) {
  Ints all(ranks);
  const std::vector<std::size_t> counts(ranks, 1);
  std::vector<std::ptrdiff_t> downwards(ranks);
  std::iota(downwards.rbegin(), downwards.rend(), -last);
  world.allgatherv(own.data(), 1, MPI_INT, &all.back(), counts, downwards, MPI_INT);
  EXPECT_EQ(all.front(), ranks);
  EXPECT_EQ(all.back(), 1);
}

TEST_F(TypedApi, AnOwnBlockThatIsPassedTwiceCountsAsInPlace) {
  Ints all(ranks);
  all[rank] = rank + 1;
  world.allgather(std::span{all}.subspan(rank, 1), std::span{all});
  EXPECT_EQ(std::reduce(all.begin(), all.end()), ranks * (ranks + 1) / 2);
}

TEST_F(TypedApi, BadArgumentsAreNamedAndNothingIsWritten) {
  using enum ErrorCode;
  Ints all(ranks + 1, -1);
  const std::vector<std::size_t> too_many(ranks + 1, 1);
  EXPECT_TRUE(fails_with(invalid_root, "root is -1", [&] { world.bcast(std::span{result}, -1); }));
  EXPECT_TRUE(fails_with(invalid_root, "but the communicator has",
                         [&] { world.reduce(std::span{result}, sum, ranks); }));
  EXPECT_TRUE(fails_with(invalid_count, "allgather: receive has",
                         [&] { world.allgather(std::span{own}, std::span{all}); }));
  EXPECT_TRUE(fails_with(invalid_count, "counts has",
                         [&] { world.allgatherv(std::span{own}, std::span{all}, too_many); }));
  EXPECT_TRUE(fails_with(truncated, "sends itself 8 bytes", [&] {
    world.allgather(too_many.data(), 2, MPI_INT, all.data(), 1, MPI_INT);
  }));
  EXPECT_TRUE(fails_with(invalid_buffer, "overlap", [&] {
    world.allgather(&all[rank == 0 ? 0 : rank - 1], 1, MPI_SHORT, all.data(), 1, MPI_INT);
  }));
  EXPECT_TRUE(fails_with(overflow, "overflows", [&] {
    world.reduce_scatter_block(own.data(), all.data(), SIZE_MAX / 2, MPI_INT, sum);
  }));
  EXPECT_EQ(all, Ints(ranks + 1, -1));
  EXPECT_EQ(result[0], -1);
}

}  // namespace
}  // namespace allfold::testing
