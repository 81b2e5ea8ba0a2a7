// MPI's rules for nonblocking and persistent calls, where the drop-in serves them.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "mpi/communicator_state.hpp"
#include "mpi/native_call.hpp"

namespace allfold::testing {
namespace {

class Overlap : public ::testing::Test {
 protected:
  Overlap() {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    while (!mpi::CommunicatorState::of(comm).team()) MPI_Barrier(comm);
  }
  ~Overlap() override {
    if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
  }

  [[nodiscard]] std::uint64_t served() const {
    return mpi::CommunicatorState::of(comm).team()->calls();
  }

  /// Only rank 0 waits. The others sit in a receive until it has its result.
  void wait_on_rank_0_first(MPI_Request& request) const {
    if (rank != 0) MPI_Recv(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int peer = 1; rank == 0 && peer < ranks; ++peer)
      MPI_Send(nullptr, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
  }

  static constexpr int length = 600'000;
  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  int ranks = 0;
};

TEST_F(Overlap, ALongCallAdvancesWhileItsRankSitsInAReceive) {
  std::vector<int> data(static_cast<std::size_t>(length) * ranks, rank);
  MPI_Request request = MPI_REQUEST_NULL;
  const std::uint64_t before = served();
  MPI_Ialltoall(MPI_IN_PLACE, 0, MPI_INT, data.data(), length, MPI_INT, comm, &request);
  wait_on_rank_0_first(request);
  MPI_Iallreduce(MPI_IN_PLACE, data.data(), length * ranks, MPI_INT, MPI_SUM, comm, &request);
  wait_on_rank_0_first(request);
  EXPECT_EQ(data.back(), (ranks - 1) * ranks);
  EXPECT_EQ(served(), before + 2);
}

TEST_F(Overlap, ACallOutlivesItsCommunicatorAndType) {
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  std::vector<int> data(length, 1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, data.data(), length / 2, spaced, MPI_SUM, comm, &request);
  MPI_Type_free(&spaced);
  MPI_Comm_free(&comm);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);  // It must not get the team, which is still in use.
  MPI_Barrier(comm);
  wait_on_rank_0_first(request);
  EXPECT_EQ(data[length - 2], ranks);
  EXPECT_EQ(data.back(), 1);
}

TEST_F(Overlap, PersistentCallsStartInAnyOrderAndAreCompleteWhileInactive) {
  std::vector<int> sums(length);
  std::vector<int> copies(length);
  std::array<MPI_Request, 3> requests{};
  ALLFOLD_PERSISTENT(MPI, Allreduce)(MPI_IN_PLACE, sums.data(), length, MPI_INT, MPI_SUM, comm,
                                     MPI_INFO_NULL, requests.data());
  ALLFOLD_PERSISTENT(MPI, Bcast)(copies.data(), length, MPI_INT, 0, comm, MPI_INFO_NULL,
                                 &requests[1]);
  ALLFOLD_PERSISTENT(MPI, Barrier)(comm, MPI_INFO_NULL, &requests[2]);
  for (int round = 1; round <= 3; ++round) {
    int index = 0;
    MPI_Waitany(3, requests.data(), &index, MPI_STATUS_IGNORE);
    EXPECT_EQ(index, MPI_UNDEFINED);
    std::ranges::fill(sums, round);
    std::ranges::fill(copies, round + rank);
    for (int turn = 0; turn < 3; ++turn) MPI_Start(&requests[(turn + rank) % 3]);
    for (int turn = 0; turn < 3; ++turn) MPI_Wait(&requests[(turn + rank) % 3], MPI_STATUS_IGNORE);
    EXPECT_EQ(sums.back(), round * ranks);
    EXPECT_EQ(copies.back(), round);
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

TEST_F(Overlap, WaitsomeReportsEachOfOursAndTheMpisOnce) {
  constexpr int count = 300;
  std::vector<int> results(count);
  std::vector<MPI_Request> requests(count);
  for (int at = 0; at < count; ++at) {
    at % 3 == 0 ? MPI_Irecv(&results[at], 1, MPI_INT, rank, 7, comm, &requests[at])
                : MPI_Iallreduce(&ranks, &results[at], 1, MPI_INT, MPI_MAX, comm, &requests[at]);
  }
  for (int at = 0; at < count; at += 3) MPI_Send(&ranks, 1, MPI_INT, rank, 7, comm);
  std::vector<int> reports(count);
  std::vector<int> indices(count);
  std::vector<MPI_Status> statuses(count);
  for (int ended = 0; ended != MPI_UNDEFINED;) {
    MPI_Waitsome(count, requests.data(), &ended, indices.data(), statuses.data());
    for (int at = 0; at < ended; ++at) {
      reports[indices[at]] += results[indices[at]];
      EXPECT_EQ(statuses[at].MPI_TAG, indices[at] % 3 == 0 ? 7 : MPI_ANY_TAG);
    }
  }
  EXPECT_EQ(reports, std::vector(count, ranks));
  EXPECT_EQ(requests, std::vector<MPI_Request>(count, MPI_REQUEST_NULL));
}

TEST_F(Overlap, NoRankLeavesABarrierBeforeAllHaveEntered) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) MPI_Recv(nullptr, 0, MPI_BYTE, 1, 0, comm, MPI_STATUS_IGNORE);
  MPI_Ibarrier(comm, &request);
  for (int attempt = 0, is_done = 0; rank == 1 && attempt < 1000; ++attempt) {
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    ASSERT_EQ(is_done, 0);
  }
  if (rank == 1) MPI_Send(nullptr, 0, MPI_BYTE, 0, 0, comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

}  // namespace
}  // namespace allfold::testing
