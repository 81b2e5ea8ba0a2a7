#include <gtest/gtest.h>

#include <sys/mman.h>
#include <algorithm>

#include <numeric>
#include <optional>

#include "allfold/allfold.hpp"
#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

/// The parameter says whether the window allocates its memory.
class WindowApi : public ::testing::TestWithParam<bool> {
 protected:
  template <class T>
  Window<T> window_like(std::vector<T>& items) const {
    if (!GetParam()) return {world, std::span{items}};
    return {world, items.size(), items.empty() ? T{} : items[0]};
  }

  const Communicator world{MPI_COMM_WORLD};
  const int next = (world.rank() + 1) % world.size();
  const int previous = (world.rank() + world.size() - 1) % world.size();
};

INSTANTIATE_TEST_SUITE_P(, WindowApi, ::testing::Bool());

TEST_P(WindowApi, MinlocTakesA64BitIndex) {
  using Best = Loc<float, std::int64_t>;
  constexpr std::int64_t far = std::int64_t{1} << 40;
  std::vector<Best> items(3, {5, far});
  Window best = window_like(items);
  {
    const Epoch epoch = best.fence();
    const std::array<Best, 2> mine{{{1, far + world.rank()}, {9, 0}}};
    best.accumulate(std::span{mine}, minloc, 0, 1);
  }
  const Best winner = world.rank() == 0 ? Best{1, far} : Best{5, far};
  EXPECT_TRUE(std::ranges::equal(best.local(), std::array{Best{5, far}, winner, Best{5, far}}));
}

TEST_P(WindowApi, ResultsAreThereAtOnceInEveryKindOfEpoch) {
  std::vector<std::int64_t> items(2);
  Window window = window_like(items);
  std::int64_t held = 0;
  const auto use = [&] {
    EXPECT_EQ(window.fetch_and_op(2, sum, next, 1), held);
    window.accumulate(3, sum, next, 1);
    EXPECT_EQ(window.compare_and_swap(-1, held, next, 1), held + 5);
    EXPECT_EQ(window.compare_and_swap(held + 7, held + 5, next, 1), held + 5);
    std::array<std::int64_t, 2> both{-1, -1};
    window.get_accumulate(std::span<const std::int64_t>{}, std::span{both}, no_op, next);
    held += 7;
    EXPECT_EQ(both, (std::array<std::int64_t, 2>{0, held}));
  };
  {
    const Epoch epoch = window.fence();
    use();
  }
  {
    const Epoch exposure = window.post({previous});
    const Epoch access = window.start({next});
    use();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  {
    const Epoch epoch = window.lock(next);
    use();
    window.flush(next);
  }
  {
    const Epoch epoch = window.lock_all();
    use();
    window.flush();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(window.local()[1], 28);
}

TEST_P(WindowApi, ALongBufferIsFreeAfterTheCallUnlessItIsLent) {
  std::vector<double> items(100'000);
  Window window = window_like(items);
  const std::vector<double> lent(items.size(), 4);
  std::vector<double> before(items.size());
  {
    const Epoch epoch = window.fence();
    std::vector<double> reused(items.size(), 1);
    window.accumulate(std::span{reused}, sum, next);
    std::ranges::fill(reused, 2);
    window.accumulate(std::span{lent}, prod, next, 0, Buffers::lent);
    window.accumulate(std::span{reused}, sum, next);
    std::ranges::fill(reused, 100);
    window.get_accumulate(std::span{lent}, std::span{before}, sum, next, 0, Buffers::lent);
  }
  EXPECT_EQ(std::ranges::count(before, 6), items.size());
  EXPECT_EQ(std::ranges::count(window.local(), 10), items.size());
}

TEST_P(WindowApi, RanksMayHaveDifferentSizesAndNoPeers) {
  std::vector<long double> items(world.rank() == 0 ? 1 : 0);
  Window window = window_like(items);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(window.local().data()) % alignof(long double), 0U);
  std::vector<int> everyone(world.rank() == 0 ? world.size() : 0);
  std::iota(everyone.begin(), everyone.end(), 0);
  {
    const Epoch exposure = window.post(everyone);
    const Epoch access = window.start({0});
    window.accumulate(1, sum, 0);
    window.accumulate(1, sum, MPI_PROC_NULL);
  }
  EXPECT_TRUE(
      std::ranges::equal(window.local(), std::vector<long double>(items.size(), world.size())));
}

TEST_P(WindowApi, AnEpochSurvivesMovesAndOutlivesItsWindow) {
  std::vector<int> items(1);
  std::optional first{window_like(items)};
  Epoch opened = first->fence();
  Window second = std::move(*first);
  EXPECT_TRUE(first->local().empty());
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_argument, "moved", [&] { first->accumulate(1, sum, 0); }));
  second.accumulate(4, sum, next);
  EXPECT_TRUE(fails_with(ErrorCode::wrong_epoch, "open", [&] { second.free(); }));
  Epoch moved = std::move(opened);
  moved.close();
  moved.close();
  EXPECT_EQ(second.local()[0], 4);

  const Epoch last = second.fence();
  second = std::move(*first);
}

TEST_P(WindowApi, AnExceptionClosesTheEpoch) {
  std::vector<int> items(1);
  Window window = window_like(items);
  try {
    const Epoch epoch = window.fence();
    window.accumulate(1, sum, next);
    if (world.rank() == 0) throw std::runtime_error{"one rank leaves early"};
  } catch (const std::runtime_error&) {
    EXPECT_EQ(world.rank(), 0);
  }
  EXPECT_EQ(window.local()[0], 1);
  window.free();
  window.free();
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_argument, "freed", [&] { std::ignore = window.fence(); }));
}

// The test passes if the process then ends cleanly.
TEST_P(WindowApi, AWindowMayOutliveMpi) {
  if (std::getenv("ALLFOLD_PRETEND_NODES") != nullptr) GTEST_SKIP() << "MPICH over UCX would abort";
  static std::array<std::vector<int>, 2> items{std::vector{7}, std::vector{7}};
  static std::vector<Window<int>> survivors;
  survivors.push_back(window_like(items.at(GetParam() ? 1 : 0)));
  EXPECT_EQ(survivors.back().local()[0], 7);
}

TEST_P(WindowApi, BadOperationsAreRefusedAndChangeNothing) {
  using enum ErrorCode;
  std::vector<int> items(10, 7);
  Window window = window_like(items);
  const std::array<int, 4> four{1, 2, 3, 4};
  const std::span values{four};
  std::array<int, 3> three{};
  MPI_Datatype overlapping = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 2, 1, MPI_INT, &overlapping);
  MPI_Type_commit(&overlapping);
  const auto raw = [&](std::size_t count, MPI_Datatype type) {
    window.accumulate(four.data(), 4, MPI_INT, next, 0, count, type, sum);
  };
  const auto try_all = [&](const Epoch&) {
    EXPECT_TRUE(fails_with(outside_window, "40", [&] { window.accumulate(values, sum, next, 7); }));
    EXPECT_TRUE(fails_with(outside_window, "40", [&] { window.fetch_and_op(1, sum, next, 10); }));
    EXPECT_TRUE(fails_with(outside_window, "40", [&] { window.compare_and_swap(1, 7, next, 10); }));
    EXPECT_THROW(window.accumulate(1, sum, next, std::int64_t{1} << 62), Error);
    EXPECT_TRUE(
        fails_with(invalid_displacement, "-1", [&] { window.accumulate(1, sum, next, -1); }));
    EXPECT_TRUE(fails_with(invalid_rank, "77", [&] { window.accumulate(1, sum, 77); }));
    EXPECT_TRUE(fails_with(invalid_rank, "-77", [&] { window.accumulate(1, sum, -77); }));
    EXPECT_TRUE(fails_with(invalid_type, "float32", [&] { raw(4, MPI_FLOAT); }));
    EXPECT_TRUE(fails_with(invalid_type, "overlap", [&] { raw(1, overlapping); }));
    EXPECT_THROW(raw(3, MPI_INT), Error);
    EXPECT_THROW(window.get_accumulate(values, std::span{three}, sum, next), Error);
    EXPECT_TRUE(fails_with(invalid_op, "minloc", [&] { window.accumulate(1, minloc, next); }));
    const UserOp own = make_op<int>([](int left, int right) { return left + right; });
    EXPECT_TRUE(fails_with(invalid_op, "", [&] { window.accumulate(1, own, next); }));
    EXPECT_TRUE(fails_with(invalid_buffer, "null", [&] {
      window.accumulate(nullptr, 1, MPI_INT, next, 0, 1, MPI_INT, sum);
    }));
  };
  try_all(window.fence());
  {
    const Epoch exposure = window.post({previous});
    try_all(window.start({next}));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  try_all(window.lock_all());
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Type_free(&overlapping);
  EXPECT_EQ(std::ranges::count(window.local(), 7), 10);
  EXPECT_EQ(three, (std::array<int, 3>{}));
}

TEST_P(WindowApi, CallsOutsideTheirEpochAreRefused) {
  using enum ErrorCode;
  std::vector<int> items(1, 7);
  Window window = window_like(items);
  const auto is_outside = [&](int target) {
    return fails_with(wrong_epoch, "", [&] { window.accumulate(1, sum, target); });
  };
  EXPECT_TRUE(is_outside(next));
  EXPECT_TRUE(fails_with(wrong_epoch, "flush", [&] { window.flush(next); }));
  {
    const Epoch epoch = window.fence();
    EXPECT_TRUE(fails_with(wrong_epoch, "fence", [&] { std::ignore = window.fence(); }));
    EXPECT_TRUE(fails_with(wrong_epoch, "fence", [&] { std::ignore = window.lock(next); }));
  }
  EXPECT_TRUE(is_outside(next));
  {
    const Epoch epoch = window.start({});
    EXPECT_TRUE(is_outside(next));
  }
  {
    const Epoch epoch = window.lock(world.rank());
    EXPECT_TRUE(next == world.rank() || is_outside(next));
    EXPECT_TRUE(fails_with(wrong_epoch, "", [&] { std::ignore = window.lock(world.rank()); }));
    EXPECT_TRUE(fails_with(wrong_epoch, "", [&] { std::ignore = window.fence(); }));
  }
  EXPECT_TRUE(fails_with(invalid_rank, "77", [&] { std::ignore = window.lock(77); }));
  EXPECT_TRUE(fails_with(invalid_rank, "77", [&] { std::ignore = window.post({0, 77}); }));
  EXPECT_TRUE(fails_with(invalid_rank, "twice", [&] { std::ignore = window.start({0, 0}); }));
  window.fence().close();
  EXPECT_EQ(window.local()[0], 7);
}

TEST(WindowSizes, DisplacementsAndStridesPass32Bits) {
  const Communicator world{MPI_COMM_WORLD};
  constexpr std::ptrdiff_t far = (std::ptrdiff_t{1} << 32) + 40;
  constexpr std::size_t size = far + 4096;
  void* sparse = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(sparse, MAP_FAILED);
  MPI_Datatype two_ends = MPI_DATATYPE_NULL;
  MPI_Type_create_hvector(2, 1, far, MPI_UINT8_T, &two_ends);
  MPI_Type_commit(&two_ends);
  {
    Window window{world, std::span{static_cast<std::uint8_t*>(sparse), size}};
    const int next = (world.rank() + 1) % world.size();
    const std::array<std::uint8_t, 2> values{3, 5};
    const auto use = [&](const Epoch&) {
      window.accumulate(std::span{values}, sum, next, far);
      window.accumulate(values.data(), 2, MPI_UINT8_T, next, 1, 1, two_ends, sum);
    };
    use(window.fence());
    use(window.lock(next));
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT_EQ(window.local()[1], 6);
    EXPECT_EQ(window.local()[40], 0);
    EXPECT_EQ(window.local()[far], 6);
    EXPECT_EQ(window.local()[far + 1], 20);
  }
  MPI_Type_free(&two_ends);
  munmap(sparse, size);
  EXPECT_TRUE(fails_with(ErrorCode::overflow, "Window",
                         [&] { Window<double>{world, std::size_t{1} << 62}; }));
}

}  // namespace
}  // namespace allfold::testing
