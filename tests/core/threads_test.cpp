#include "core/threads.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include "core/process.hpp"

namespace allfold {
namespace {

/// Returns only if each task has a thread to itself.
void meet(int tasks) {
  std::latch all{tasks};
  run_on_threads(tasks, [&](int /*task*/) { all.arrive_and_wait(); });
}

bool holds_in_a_child(FunctionRef<bool()> claim) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    ::_exit(claim() ? 0 : 1);
  }
  int status = -1;
  return ::waitpid(child, &status, 0) == child && status == 0;
}

TEST(Threads, AForkedChildHasItsThreadsAndSoHasItsChild) {
  meet(3);
  EXPECT_TRUE(holds_in_a_child([] {
    for (const int tasks : {2, 4, 3}) meet(tasks);
    std::thread{meet, 2}.join();
    return holds_in_a_child([] {
      meet(3);
      return true;
    });
  }));
}

TEST(Threads, AForkedChildDoesEachTaskOnceEvenIfTeamsNest) {
  meet(2);
  EXPECT_TRUE(holds_in_a_child([] {
    constexpr int rounds = 50;
    std::vector<std::atomic<int>> calls(6);
    for (int round = 0; round < rounds; ++round) {
      run_on_threads(
          3, [&](int outer) { run_on_threads(2, [&](int inner) { ++calls[2 * outer + inner]; }); });
    }
    return std::ranges::all_of(calls, [](const auto& count) { return count == rounds; });
  }));
}

TEST(Process, KnowsItsParentAndWhetherItWasForked) {
  EXPECT_EQ(parent_of(::getpid()), ::getppid());
  EXPECT_EQ(parent_of(-1), 0);
  EXPECT_FALSE(may_be_forked());
  EXPECT_TRUE(holds_in_a_child([] { return may_be_forked(); }));
}

}  // namespace
}  // namespace allfold
