#include <gtest/gtest.h>
#include <mpi.h>
#include <unistd.h>

namespace {

/// A rank that fails may skip a collective, so it stops the others from waiting for it.
class AbortOnFailure : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {  // NOLINT(*-naming)
    if (!result.failed()) return;
    std::cerr << result << std::flush;
    usleep(100'000);  // MPICH's launcher drops what it has not passed on yet.
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  testing::InitGoogleTest(&argc, argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (rank != 0) delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new AbortOnFailure);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
