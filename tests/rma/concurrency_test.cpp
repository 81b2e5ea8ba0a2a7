#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <numeric>
#include <thread>

#include "../kernels/operands.hpp"
#include "allfold/window.hpp"
#include "core/element.hpp"
#include "driven_window.hpp"

namespace allfold::testing {
namespace {

/// A thread that keeps counting in bytes of its own, and notices if one is set back.
class Scribbler {
 public:
  explicit Scribbler(std::vector<std::byte*> bytes) : bytes_{std::move(bytes)} {
    for (std::byte* byte : bytes_) *byte = std::byte{};
    thread_ = std::jthread{[this](const std::stop_token& stop) {
      for (std::uint8_t count = 0; !stop.stop_requested(); ++count) sweep(count);
    }};
    while (sweeps_ == 0) std::this_thread::yield();
  }

  /// Stops, and gives the number of times that a byte was not as the thread had left it.
  std::size_t finish() {
    thread_ = {};
    sweep(static_cast<std::uint8_t>(sweeps_));
    return surprises_;
  }

 private:
  void sweep(std::uint8_t count) {
    for (std::byte* byte : bytes_) {
      auto* own = reinterpret_cast<volatile std::uint8_t*>(byte);
      surprises_ += *own == count ? 0 : 1;
      *own = static_cast<std::uint8_t>(count + 1);
    }
    ++sweeps_;
  }

  std::vector<std::byte*> bytes_;
  std::atomic<std::size_t> sweeps_ = 0;
  std::size_t surprises_ = 0;
  std::jthread thread_;
};

/// The last rank raises every `stride`th pair of rank 0, whose thread owns all other bytes.
template <class Value>
void check_padding(DrivenWindow& window, MPI_Datatype pair, int stride) {
  using Pair = Loc<Value, int>;
  constexpr int length = 96;
  constexpr int calls = 12;
  const std::span memory = window.memory().first(sizeof(Pair) * length * stride);
  std::ranges::fill(memory, std::byte{});
  std::vector<std::byte*> others;
  for (std::size_t at = 0; at < memory.size(); ++at) {
    if (at / sizeof(Pair) % stride != 0 || !is_member_byte(element_of<Pair>, at))
      others.push_back(&memory[at]);
  }
  MPI_Datatype spread = MPI_DATATYPE_NULL;
  MPI_Type_vector(length, 1, stride, pair, &spread);
  MPI_Type_commit(&spread);
  std::optional<Scribbler> scribbler;
  if (world_rank() == 0) scribbler.emplace(others);
  int step = 0;
  for (const Sync sync : {Sync::fence, Sync::pscw, Sync::lock}) {
    std::vector<std::vector<Pair>> rows;
    while (rows.size() < calls) {
      ++step;
      rows.emplace_back(length, Pair{static_cast<Value>(step), -step});
    }
    window.epoch(sync, 0, [&] {
      for (int call = 0; call < calls && world_rank() == world_size() - 1; ++call) {
        window.perform({AccumulateCall::Kind::accumulate,
                        call % 3 == 0 ? MPI_REPLACE : MPI_MAXLOC,
                        rows[call].data(),
                        {length, pair},
                        0,
                        0,
                        {1, spread}});
      }
    });
  }
  MPI_Type_free(&spread);
  if (!scribbler) return;
  EXPECT_EQ(scribbler->finish(), 0U);
  for (std::size_t at = 0; at < memory.size(); at += sizeof(Pair) * stride) {
    Pair held{};
    std::memcpy(&held, &memory[at], sizeof held);
    ASSERT_EQ(held, (Pair{static_cast<Value>(step), -step}));
  }
}

TEST(WindowConcurrency, PaddingAndHolesBelongToAnotherThread) {
  on_every_window(8192, [](DrivenWindow& window) {
    check_padding<short>(window, MPI_SHORT_INT, 1);
    check_padding<long double>(window, MPI_LONG_DOUBLE_INT, 2);
  });
}

/// All ranks count up rank 0's row of counters, and the first of them with all four calls.
template <class T>
void check_contention(DrivenWindow& window, Sync sync, MPI_Datatype type, int turns) {
  constexpr std::size_t length = 40;
  using Row = std::array<T, length>;
  struct Turn {
    T ticket;
    Row row;
    T guess;
    T desired;
    T seen;
  };
  Row ones;
  ones.fill(1);
  std::ranges::fill(window.memory(), std::byte{});
  std::vector<Turn> log(turns);
  const mpi::rma::Items one{1, type};
  const mpi::rma::Items all{length, type};
  window.epoch(sync, 0, [&] {
    using enum AccumulateCall::Kind;
    for (Turn& turn : log) {
      window.perform({accumulate, MPI_SUM, &ones, all, 0, 0, all});
      window.perform({get_accumulate, MPI_SUM, &ones, all, 0, 0, all, &turn.row, all});
      window.perform({fetch_and_op, MPI_SUM, &ones, one, 0, 0, one, &turn.ticket, one});
      const bool is_passive = sync >= Sync::lock;
      if (is_passive) window.flush(0);
      turn.guess = static_cast<T>(is_passive ? turn.ticket + 1 : 4 * (&turn - log.data()) + 3);
      turn.desired = static_cast<T>(turn.guess + 1);
      window.perform(
          {compare_and_swap, replace, &turn.desired, one, 0, 0, one, &turn.seen, one, &turn.guess});
    }
  });

  // Each step of the first counter was taken by one call, so no two can have fetched one value.
  std::vector<int> takers(std::size_t{4} * turns * world_size() + 1);
  int& swaps = takers.back();
  for (const Turn& turn : log) {
    ++takers.at(turn.ticket);
    ++takers.at(turn.row[0]);
    if (turn.seen == turn.guess) ++takers.at(turn.seen), ++swaps;
  }
  MPI_Allreduce(MPI_IN_PLACE, takers.data(), static_cast<int>(takers.size()), MPI_INT, MPI_SUM,
                MPI_COMM_WORLD);
  if (world_rank() != 0) return;
  EXPECT_EQ(*std::max_element(takers.begin(), takers.end() - 1), 1);
  Row expected;
  expected.fill(static_cast<T>(std::int64_t{2} * turns * world_size()));
  expected[0] = static_cast<T>(std::int64_t{3} * turns * world_size() + swaps);
  Row counters;
  std::memcpy(&counters, window.memory().data(), sizeof counters);
  EXPECT_EQ(counters, expected);
}

TEST(WindowConcurrency, NoUpdateOfMixedCallsIsLost) {
  // A call through an MPI that polls takes a time slice if the ranks outnumber the cores.
  const bool is_crowded = std::cmp_greater(world_size(), std::thread::hardware_concurrency());
  int round = 0;
  on_every_window(512, [&](DrivenWindow& window) {
    const bool needs_no_mpi = window.owner() == Owner::library && world_is_one_node();
    const int turns = needs_no_mpi ? 1000 : is_crowded ? 2 : 50;
    for (const Sync sync : {Sync::fence, Sync::pscw, Sync::lock_all}) {
      SCOPED_TRACE(static_cast<int>(sync));
      const bool is_odd = ++round % 2 == 1;
      if (is_odd || !is_crowded) check_contention<std::int16_t>(window, sync, MPI_INT16_T, turns);
      if (!is_odd || !is_crowded) check_contention<std::int64_t>(window, sync, MPI_INT64_T, turns);
    }
  });
}

// Across nodes, each origin's first call fits the target's room for batches, but two such do not.
TEST(WindowConcurrency, AFewOriginsOverfillOneTarget) {
  const Communicator world{MPI_COMM_WORLD};
  constexpr std::size_t length = 300'000;
  Window<std::int16_t> window{world, length};
  const std::vector<std::int16_t> ones(length, 1);
  std::vector<int> everyone(world.size());
  std::iota(everyone.begin(), everyone.end(), 0);
  int expected = 0;
  for (const int calls : {1, 3, 0, 1}) {
    {
      std::optional<Epoch> exposure;
      if (world.rank() == 0) exposure.emplace(window.post(everyone));
      const Epoch access = window.start({0});
      for (int call = 0; call < calls; ++call) window.accumulate(std::span{ones}, sum, 0);
    }
    expected += world.rank() == 0 ? calls * world.size() : 0;
    ASSERT_EQ(std::ranges::count(window.local(), expected), length);
  }
}

TEST(WindowConcurrency, APassiveTargetNeedNotCallMpi) {
  if (!world_is_one_node()) GTEST_SKIP() << "across nodes, that is up to the MPI's transport";
  const Communicator world{MPI_COMM_WORLD};
  std::array<int, 2> memory{};
  for (const bool allocates : {true, false}) {
    Window window = allocates ? Window<int>{world, 2} : Window<int>{world, std::span{memory}};
    if (world.rank() != 0) {
      {
        const Epoch epoch = window.lock(0, Lock::exclusive);
        window.accumulate(world.rank(), sum, 0, 1);
      }
      const Epoch epoch = window.lock_all();
      window.accumulate(1, sum, 0, 0);
      continue;
    }
    const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds{30};
    while (std::atomic_ref{window.local()[0]}.load() != world.size() - 1) {
      ASSERT_LT(std::chrono::steady_clock::now(), give_up);
      std::this_thread::yield();
    }
    EXPECT_EQ(window.local()[1], world.size() * (world.size() - 1) / 2);
  }
}

TEST(WindowConcurrency, AllRanksLearnThatOneHasNoMemory) {
  const auto create = [](Owner owner) {
    return mpi::rma::WindowState::create({owner, Flavor::allocate, MPI_COMM_WORLD, nullptr, 8, 1},
                                         [] {
                                           if (world_rank() == world_size() - 1)
                                             throw std::bad_alloc{};
                                         });
  };
  EXPECT_EQ(create(Owner::program), nullptr);
  EXPECT_THROW(create(Owner::library), Error);
  if (world_is_one_node()) return;  // There the MPI would allocate.
  const std::size_t size = world_rank() == 0 ? (std::size_t{1} << 47) - 4096 : 8;
  EXPECT_THROW((Window<std::byte>{Communicator{MPI_COMM_WORLD}, size, std::byte{}}), Error);
}

TEST(WindowConcurrency, AnExclusiveLockKeepsOtherOriginsOut) {
  const Communicator world{MPI_COMM_WORLD};
  const int turns = world_is_one_node() ? 200 : 5;
  int memory = 0;
  for (const bool allocates : {true, false}) {
    Window window = allocates ? Window<int>{world, 1} : Window<int>{world, std::span{&memory, 1}};
    for (int turn = 0; turn < turns; ++turn) {
      const Epoch epoch = window.lock(0, Lock::exclusive);
      const int held = window.fetch_and_op(0, no_op, 0);
      std::this_thread::yield();
      window.accumulate(held + 1, replace, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT_EQ(window.local()[0], world.rank() == 0 ? turns * world.size() : 0);
  }
}

}  // namespace
}  // namespace allfold::testing
