// Each of these needs a job of its own, which CTest or test_jobs.py starts.
#include <gtest/gtest.h>
#include <unistd.h>

#include <iostream>

#include "allfold/allfold.hpp"
#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

TEST(Job, ReducesUntilItIsKilled) {
  const Communicator world{MPI_COMM_WORLD};
  std::vector<int> data(100000);
  world.allreduce(std::span{data}, max);
  std::cerr << "process " + std::to_string(getpid()) + "\n";
  alarm(60);  // In case the test dies first.
  for (;;) world.allreduce(std::span{data}, max);
}

TEST(Job, SumsWithoutLosingSmallTerms) {
  const Communicator world{MPI_COMM_WORLD};
  std::array data{world.rank() == 1 ? 1.0 : 0x1p-53};
  world.allreduce(std::span{data}, sum);
  EXPECT_EQ(data[0], 1 + 0x1p-52);
}

TEST(Job, RefusesSettingsThatDiffer) {
  std::array<float, 1> data{1};
  EXPECT_TRUE(fails_with(ErrorCode::invalid_setting, "must be the same on all ranks",
                         [&] { Communicator{MPI_COMM_WORLD}.allreduce(std::span{data}, sum); }));
  EXPECT_EQ(data[0], 1);
}

}  // namespace
}  // namespace allfold::testing
