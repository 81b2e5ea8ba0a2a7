// Threads as ranks mix all collectives on one channel, so that each kind takes over the slots of
// every other. `./dev harden` runs this under ThreadSanitizer.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

#include "memory/plain_payload.hpp"
#include "node/collectives.hpp"
#include "node/inbox.hpp"
#include "node/short_fold.hpp"

namespace allfold::testing {
namespace {

constexpr std::array kinds{Collective::allreduce, Collective::reduce,  Collective::scan,
                           Collective::exscan,    Collective::bcast,   Collective::reduce_scatter,
                           Collective::gather,    Collective::scatter, Collective::allgather};

/// Rank r sends r + i + step at position i. This is what `rank` must then hold at `position`.
std::optional<int> expected_at(const Call& call, int rank, int ranks, int count, int position,
                               int step) {
  const auto fold = [&](int operands, int index) {
    return operands * (operands - 1) / 2 + operands * (index + step);
  };
  if (call.kind == Collective::allgather || (call.kind == Collective::gather && rank == call.root))
    return position / count + position % count + step;
  if (position >= count || call.kind == Collective::gather) return {};
  if (call.kind == Collective::bcast) return call.root + position + step;
  if (call.kind == Collective::scatter) return call.root + rank * count + position + step;
  if (call.kind == Collective::reduce_scatter) return fold(ranks, rank * count + position);
  const int operands = node::role_in(call.kind, call.root, rank, ranks).operands;
  return operands == 0 ? std::nullopt : std::optional{fold(operands, position)};
}

/// Shares what is long enough, if it `is_willing`.
template <class T>
struct MixedAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming)

  T* allocate(std::size_t count) const {
    void* shared = is_willing ? node::allocate_shared(Bytes{count * sizeof(T)}) : nullptr;
    return static_cast<T*>(shared != nullptr ? shared : operator new(count * sizeof(T)));
  }
  void deallocate(T* memory, std::size_t /*count*/) const {
    if (!node::free_shared(memory)) operator delete(memory);
  }
  friend bool operator==(MixedAllocator, MixedAllocator) = default;

  bool is_willing;
};

void mix_collectives(node::Channel& channel, int steps) {
  const int rank = channel.rank();
  const int ranks = channel.ranks();
  const Layout layout = Layout::of(element_of<int>);
  memory::ElementPayload sums{sum, element_of<int>};
  memory::BytePayload bytes;
  std::mt19937 shared{1};
  std::mt19937 own(rank + 2);
  for (int step = 0; step < steps; ++step) {
    Call call{.kind = kinds.at(shared() % kinds.size())};
    call.root = static_cast<int>(shared() % ranks);
    const bool splits = call.kind == Collective::scatter || call.kind == Collective::reduce_scatter;
    const bool joins = call.kind == Collective::gather || call.kind == Collective::allgather;
    const unsigned most = 1U << shared() % 17;
    const int count = 1 + static_cast<int>(shared() % most) / (splits || joins ? ranks : 1);
    const MixedAllocator<int> allocator{shared() % 2 == 0 || own() % 2 == 0};
    std::vector send(splits ? count * ranks : count, 0, allocator);
    std::iota(send.begin(), send.end(), rank + step);
    std::vector receive(joins ? count * ranks : count, -1, allocator);
    if (call.kind == Collective::bcast && rank == call.root) receive = send;
    call.send = {send.data(), Count{send.size()}, &layout};
    call.receive = {receive.data(), Count{receive.size()}, &layout};
    (splits ? call.send_shares : call.receive_shares) = Shares{Count(count)};
    if (own() % 16 == 0) std::this_thread::sleep_for(std::chrono::microseconds{own() % 300});
    const bool moves = joins || call.kind == Collective::bcast || call.kind == Collective::scatter;
    node::try_perform(channel, moves ? static_cast<memory::Payload&>(bytes) : sums, call);
    // ThreadSanitizer is slow, and tests/mpi compares whole results.
    const int size = static_cast<int>(receive.size());
    for (int position = size - 1; position >= 0; position -= 1 + size / 61) {
      EXPECT_EQ(receive[position],
                expected_at(call, rank, ranks, count, position, step).value_or(-1));
    }
  }
}

class MixedRanks : public ::testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Races, MixedRanks,
                         ::testing::Values(2, 3, 8, 16, 33, ALLFOLD_MOST_THREADS));

TEST_P(MixedRanks, CollectivesTakeOverEachOthersSlots) {
  const int ranks = GetParam();
  const memory::Allocation shared{node::Channel::area_size(ranks).times(ranks)};
  std::ranges::fill(shared.bytes(), std::byte{});
  std::vector<std::jthread> threads;
  threads.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      node::Waiter waiter;
      node::Channel channel{shared.bytes(), rank, ranks, waiter};
      // Two NUMA nodes that ranks take in turn, with four ranks to a cache.
      std::vector<node::Domains> domains(ranks);
      for (int other = 0; other < ranks; ++other) domains[other] = {other % 2, other / 8};
      if (ranks >= node::grid_from) channel.set_grid({domains, rank});
      mix_collectives(channel, std::max(4000 / ranks, 70));
    });
  }
}

struct Note {
  node::Inbox::Header header;
  int writer;
  int number;
  std::size_t size;
};

TEST(Races, AnInboxKeepsEachWritersOrderWhileReadersTakeTurns) {
  constexpr int writers = 6;
  constexpr int notes = 2000;
  const auto inbox = std::make_unique<node::Inbox>();
  node::SharedLock guard{};
  std::array<int, writers> next{};
  const auto read = [&](const std::byte* record) {
    Note note{};
    std::memcpy(&note, record, sizeof note);
    EXPECT_EQ(note.number, next.at(note.writer)++);
    EXPECT_EQ(record[note.size - 1], static_cast<std::byte>(note.number));
  };
  // As in a window, a writer that finds no room empties the inbox itself.
  const auto write = [&](int writer) {
    std::mt19937 random(writer);
    for (int number = 0; number < notes; ++number) {
      const std::size_t most = node::Inbox::longest_record >> (random() % 12);
      const Note note{{}, writer, number, std::max(sizeof note + 1, most - random() % most)};
      const auto fill = [&](std::byte* record) {
        std::memset(record, number, note.size);
        std::memcpy(record, &note, sizeof note);
      };
      for (; !inbox->try_push(note.size, fill); std::this_thread::yield()) {
        if (const std::unique_lock held{guard, std::try_to_lock}) inbox->pop(read);
      }
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(writers);
  for (int writer = 0; writer < writers; ++writer) threads.emplace_back(write, writer);
  threads.clear();
  while (!inbox->is_empty()) inbox->pop(read);
  EXPECT_EQ(std::ranges::count(next, notes), writers);
}

}  // namespace
}  // namespace allfold::testing
