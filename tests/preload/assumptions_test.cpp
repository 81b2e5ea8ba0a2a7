// What a program may count on in its MPI, whichever route a call takes. Needs two ranks or more.
#include <gtest/gtest.h>

#include <chrono>
#include <numeric>
#include <thread>

#include "mpi/mpich_rules.hpp"

namespace allfold::testing {
namespace {

class Assumptions : public ::testing::Test {
 protected:
  Assumptions() {
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &ranks);
    MPI_Comm_dup(world, &young);
  }
  ~Assumptions() override { MPI_Comm_free(&young); }

  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Comm young = MPI_COMM_NULL;
  int rank = 0;
  int ranks = 0;
};

int count_ranks(MPI_Comm comm) {
  const int one = 1;
  int total = 0;
  // Enough calls to earn a set-up.
  for (int call = 0; call < 40; ++call) MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, comm);
  return total;
}

MPI_Datatype group_of(int count, int extent) {
  MPI_Datatype plain = MPI_DATATYPE_NULL;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(count, MPI_LONG, &plain);
  MPI_Type_create_resized(plain, 0, extent * static_cast<MPI_Aint>(sizeof(long)), &type);
  MPI_Type_free(&plain);
  MPI_Type_commit(&type);
  return type;
}

TEST_F(Assumptions, ACollectiveInADeleteCallbackLeavesNothingForTheNextCommunicator) {
  int counted = 0;
  int key = MPI_KEYVAL_INVALID;
  const auto on_delete = [](MPI_Comm comm, int, void* total, void*) {
    *static_cast<int*>(total) = count_ranks(comm);
    return int{MPI_SUCCESS};
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
  // Our own attribute may be absent, older than the program's, or younger.
  for (const int used : {0, 1, 2}) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(world, &comm);
    if (used == 1) count_ranks(comm);
    MPI_Comm_set_attr(comm, key, &counted);
    if (used == 2) count_ranks(comm);
    MPI_Comm_free(&comm);
    EXPECT_EQ(std::exchange(counted, 0), ranks);
    MPI_Comm_split(world, rank, 0, &comm);  // It gets the same handle.
    EXPECT_EQ(count_ranks(comm), 1);
    MPI_Comm_free(&comm);
  }
  MPI_Comm_free_keyval(&key);
}

TEST_F(Assumptions, AReusedTypeHandleMeansWhatItWasLastMadeFrom) {
  for (int round = 0; round < 400; ++round) {
    const int stride = 2 + round / 40 % 3;
    const bool is_short = round / 120 % 2 == 1;
    MPI_Datatype vector = MPI_DATATYPE_NULL;
    MPI_Type_vector(2, 1, stride, is_short ? MPI_SHORT : MPI_INT, &vector);
    MPI_Type_commit(&vector);
    std::array<short, 12> cells{};
    cells.fill(rank == 0 ? 1 : 0);
    MPI_Bcast(cells.data(), 1, vector, 0, MPI_COMM_WORLD);
    MPI_Type_free(&vector);
    EXPECT_EQ(cells.at(is_short ? stride : 2 * stride), 1);
    EXPECT_EQ(std::ranges::count(cells, 1), rank == 0 ? 12 : is_short ? 2 : 4);
  }
}

TEST_F(Assumptions, MemoryFromAllocMemIsSharedAndMixesWithAnyOther) {
  constexpr int count = 50'001;
  int* shared = nullptr;
  ASSERT_EQ(MPI_Alloc_mem(count * sizeof(int), MPI_INFO_NULL, static_cast<void*>(&shared)),
            MPI_SUCCESS);
  EXPECT_NE(node::loan_of(std::as_bytes(std::span{shared, count})).size, 0);
  std::vector<int> ordinary(count);
  for (int round = 0; round < 4; ++round) {
    const std::span data{round == 1 && rank == 1 ? ordinary.data() : shared, count};
    std::ranges::fill(data, round + 1);
    MPI_Request request = MPI_REQUEST_NULL;
    round < 2 ? MPI_Allreduce(MPI_IN_PLACE, data.data(), count, MPI_INT, MPI_SUM, MPI_COMM_WORLD)
              : MPI_Iallreduce(MPI_IN_PLACE, data.data(), count, MPI_INT, MPI_SUM, MPI_COMM_WORLD,
                               &request);
    // Rank 0 is elsewhere while the others need its share.
    if (rank == 0) MPI_Recv(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    EXPECT_EQ(std::ranges::count(data, (round + 1) * ranks), count);
  }
  EXPECT_EQ(MPI_Free_mem(shared), MPI_SUCCESS);
  ASSERT_EQ(MPI_Alloc_mem(8, MPI_INFO_NULL, static_cast<void*>(&shared)), MPI_SUCCESS);
  EXPECT_EQ(MPI_Free_mem(shared), MPI_SUCCESS);
}

TEST_F(Assumptions, WindowsThatShareASetUpStayApartAndStartClean) {
  struct Counted {
    std::array<long, 2> cells{};
    MPI_Win win = MPI_WIN_NULL;
  };
  const long one = 1;
  const int next = (rank + 1) % ranks;
  for (int generation = 0; generation < 2; ++generation) {
    std::vector<Counted> windows(70);
    for (Counted& each : windows) {
      MPI_Win_create(each.cells.data(), sizeof each.cells, sizeof(long), MPI_INFO_NULL,
                     MPI_COMM_WORLD, &each.win);
      MPI_Win_fence(0, each.win);
      for (int turn = 0; turn < 100; ++turn)
        MPI_Accumulate(&one, 1, MPI_LONG, next, 0, 1, MPI_LONG, MPI_SUM, each.win);
    }
    for (Counted& each : windows) {
      MPI_Win_fence(MPI_MODE_NOSUCCEED, each.win);
      EXPECT_EQ(each.cells, (std::array{100L, 0L}));
      MPI_Win_free(&each.win);
    }
  }
}

TEST_F(Assumptions, AFlushCompletesShortAccumulatesAndAFetchComesAfterThem) {
  alignas(16) std::array<short, 8> cells{};
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(cells.data(), sizeof cells, sizeof(short), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_lock_all(0, win);
  const int next = (rank + 1) % ranks;
  const short one = 1;
  short seen = 0;
  for (int turn = 0; turn < 5000; ++turn)
    MPI_Accumulate(&one, 1, MPI_SHORT, next, 0, 1, MPI_SHORT, MPI_SUM, win);
  MPI_Fetch_and_op(&one, &seen, MPI_SHORT, next, 0, MPI_SUM, win);
  MPI_Accumulate(&one, 1, MPI_SHORT, next, 0, 1, MPI_SHORT, MPI_SUM, win);
  MPI_Win_flush(next, win);
  PMPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(seen, 5000);
  EXPECT_EQ(cells[0], 5002);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}

TEST_F(Assumptions, ASendAdvancesOnARankThatNeverWaits) {
  constexpr int count = 1 << 13;
  MPI_Datatype spaced = group_of(1, 2);  // With holes, the receiver cannot fetch it alone.
  std::vector<long> data(std::size_t{2} * count);
  MPI_Request request = MPI_REQUEST_NULL;
  count_ranks(world);
  if (rank == 0) MPI_Isend(data.data(), count, spaced, 1, 0, world, &request);
  if (rank == 1) MPI_Irecv(data.data(), count, spaced, 0, 0, world, &request);
  int has_arrived = 0;
  for (int round = 0; round < 500 && has_arrived == 0; ++round) {
    if (rank == 0) std::this_thread::sleep_for(std::chrono::milliseconds{1});
    if (rank == 1) MPI_Test(&request, &has_arrived, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &has_arrived, 1, MPI_INT, MPI_MAX, world);
  }
  EXPECT_EQ(has_arrived, 1);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Type_free(&spaced);
}

TEST_F(Assumptions, AForwardedMoverKeepsTheTailOfItsOwnBlock) {
  constexpr int count = 8195;  // Just past 64 KiB.
  MPI_Datatype five = group_of(5, 6);
  std::vector<long> own(std::size_t{2} * count);
  for (int at = 0; at < count; ++at) own[at / 5 * 6 + at % 5] = rank * count + at;
  std::vector<long> all(static_cast<std::size_t>(count) * ranks, -1);
  MPI_Allgather(own.data(), count / 5, five, all.data(), count, MPI_LONG, young);
  std::vector<long> expected(all.size());
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_TRUE(all == expected);
  MPI_Type_free(&five);
}

TEST_F(Assumptions, RanksOfAForwardedMoverMayGroupOneSignatureDifferently) {
  for (const int count : {64, 1 << 17}) {
    const int items = rank == 0 ? count : 1;
    MPI_Datatype type = group_of(count / items, count / items);
    std::vector<long> expected(static_cast<std::size_t>(count) * ranks);
    std::iota(expected.begin(), expected.end(), 0);
    std::vector<long> all(expected.size(), -1);
    const std::vector<int> counts(ranks, items);
    std::vector<int> starts(ranks);
    for (int peer = 0; peer < ranks; ++peer) starts[peer] = peer * items;
    MPI_Allgatherv(&expected[static_cast<std::size_t>(rank) * count], items, type, all.data(),
                   counts.data(), starts.data(), type, young);
    EXPECT_TRUE(all == expected);
    if (rank != 0) all.assign(all.size(), -1);
    MPI_Bcast(all.data(), items * ranks, type, 0, young);
    EXPECT_TRUE(all == expected);
    MPI_Type_free(&type);
  }
}

TEST_F(Assumptions, MoversCrossAnIntercommunicator) {
  const bool is_first = rank == 0;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm both = MPI_COMM_NULL;
  MPI_Comm_split(world, is_first ? 0 : 1, rank, &half);
  MPI_Intercomm_create(half, 0, world, is_first ? 1 : 0, 0, &both);
  MPI_Datatype spaced = group_of(1, 2);
  const int root = is_first ? MPI_ROOT : 0;
  const long own = rank + 10;
  std::vector<long> all(std::size_t{2} * ranks, -1);
  MPI_Gather(&own, 1, MPI_LONG, all.data(), 1, spaced, root, both);
  EXPECT_EQ(all[2 * ranks - 4], is_first ? ranks + 9 : -1);
  long got = own;
  MPI_Scatter(all.data(), 1, spaced, &got, 1, MPI_LONG, root, both);
  EXPECT_EQ(got, own);
  MPI_Bcast(&got, 1, spaced, is_first ? 0 : rank == 1 ? MPI_ROOT : MPI_PROC_NULL, both);
  EXPECT_EQ(got, is_first ? 11 : own);
  all.assign(all.size(), -1);
  MPI_Allgather(&own, 1, MPI_LONG, all.data(), 1, spaced, both);
  EXPECT_EQ(std::pair(all[0], all[1]), std::pair(is_first ? 11L : 10L, -1L));
  MPI_Type_free(&spaced);
  MPI_Comm_free(&both);
  MPI_Comm_free(&half);
}

TEST_F(Assumptions, OneVariableAsBothBuffersWorksWhereItDoesInTheMpi) {
  for (const MPI_Comm comm : {world, young}) MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  for (const MPI_Comm comm : {world, young}) {
    const auto compare = [&](auto replaced, auto native, int count) {
      std::array ours{1, 1};
      std::array theirs = ours;
      const int status = replaced(ours.data(), ours.data(), count, MPI_INT, MPI_SUM, comm);
      const int expected = native(theirs.data(), theirs.data(), count, MPI_INT, MPI_SUM, comm);
      EXPECT_EQ(status == MPI_SUCCESS, expected == MPI_SUCCESS);
      EXPECT_EQ(ours, theirs);
    };
    compare(MPI_Allreduce, PMPI_Allreduce, 1);
    compare(MPI_Allreduce, PMPI_Allreduce, 2);
  }
  MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
}

#ifdef ALLFOLD_HAS_STATUS_OF_MANY
TEST_F(Assumptions, AResultIsInPlaceOnceAnyQuerySaysThatItsRequestIsComplete) {
  MPI_Datatype spaced = group_of(1, 2);
  for (const int query : {0, 1, 2}) {
    long total = 1;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &total, 1, spaced, MPI_SUM, world, &request);
    MPI_Status status;
    for (int done = 0, index = 0; done == 0;) {
      if (query == 0) MPI_Request_get_status_any(1, &request, &index, &done, &status);
      if (query == 1) MPI_Request_get_status_all(1, &request, &done, &status);
      if (query == 2) MPI_Request_get_status_some(1, &request, &done, &index, &status);
    }
    EXPECT_EQ(total, ranks);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Type_free(&spaced);
}
#endif

}  // namespace
}  // namespace allfold::testing
