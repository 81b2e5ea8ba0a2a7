#include <gtest/gtest.h>

#include "allfold/allfold.hpp"
#include "mpi/collectives.hpp"
#include "support/expect_error.hpp"
#include "two_groups.hpp"

namespace allfold::testing {
namespace {

int count_ranks(MPI_Comm comm) {
  const int one = 1;
  int total = -1;
  try {
    mpi::perform(mpi::ReductionArguments{Collective::allreduce, &one, &total, {1}, MPI_INT, sum},
                 {comm});
  } catch (const Error&) {
    EXPECT_EQ(total, -1);
    throw;
  }
  return total;
}

/// The world's ranks 1 and 3 come only when the others have given up. Meanwhile they wait for any
/// message on `comm`, which must never be one of Allfold's.
void miss_a_call(MPI_Comm comm, std::string_view names) {
  const bool is_late = Communicator{MPI_COMM_WORLD}.rank() % 2 == 1;
  const auto call = [&] { count_ranks(comm); };
  MPI_Request any = MPI_REQUEST_NULL;
  char letter = 0;
  MPI_Irecv(&letter, 1, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &any);
  MPI_Barrier(MPI_COMM_WORLD);
  if (!is_late) {
    const double start = MPI_Wtime();
    EXPECT_TRUE(fails_with(ErrorCode::timeout, names, call));
    EXPECT_GE(MPI_Wtime() - start, 0.5);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_TRUE(fails_with(ErrorCode::timeout, is_late ? "ALLFOLD_TIMEOUT" : "unusable", call));
  MPI_Barrier(MPI_COMM_WORLD);
  int received = 0;
  MPI_Test(&any, &received, MPI_STATUS_IGNORE);
  ASSERT_EQ(received, 0);
  MPI_Cancel(&any);
  MPI_Wait(&any, MPI_STATUS_IGNORE);
}

TEST(Timeout, NamesTheAbsentAtTheVeryFirstCall) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  miss_a_call(comm, "ranks 1, 3 did not arrive within 1 s");
}

TEST(Timeout, NamesTheAbsentOnACommunicatorInUse) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  for (int call = 0; call < 6; ++call) ASSERT_EQ(count_ranks(comm), 4);
  miss_a_call(comm, "ranks 1, 3 did not arrive within 1 s");
}

TEST(Timeout, NamesTheAbsentOfAnIntercommunicator) {
  MPI_Comm both = join_two_groups();
  ASSERT_EQ(count_ranks(both), Communicator{MPI_COMM_WORLD}.rank() == 0 ? 3 : 1);
  miss_a_call(both, "ranks 0, 2 of group");
}

}  // namespace
}  // namespace allfold::testing
