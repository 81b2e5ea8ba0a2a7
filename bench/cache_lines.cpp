// Counts the cache lines that the collectives within a node would move between cores, with threads
// as ranks. The node layer is compiled with ThreadSanitizer's calls at each access, and they end
// here.
#include <fmt/format.h>

#include <barrier>
#include <bitset>
#include <mutex>
#include <numeric>
#include <thread>
#include <vector>

#include "node/algorithms.hpp"
#include "node/collectives.hpp"
#include "node/segment.hpp"

namespace allfold::node {
namespace {

constexpr int most_ranks = 128;

/// Caches of unlimited size. A rank pays to read a line that it lacks, and to write one that it
/// does not hold alone.
struct Caches {
  std::span<std::byte> memory;
  std::vector<std::bitset<most_ranks>> holders;
  std::vector<double> transfers;
  /// Lines that came from another third-level cache, and from another NUMA node.
  std::array<double, 2> crossings{};
  std::mutex mutex;
};

/// Two sockets, with eight cores to a cache, that take the ranks in turn as Open MPI maps them.
Domains domains_of_rank(int rank) { return {rank % 2, rank % 2 + rank / 16 * 2}; }

Caches* caches = nullptr;
thread_local int this_rank = -1;

void touch(const volatile void* address, std::size_t size, bool writes) {
  if (this_rank < 0 || size == 0) return;
  const std::size_t first = reinterpret_cast<std::uintptr_t>(address) -
                            reinterpret_cast<std::uintptr_t>(caches->memory.data());
  if (first >= caches->memory.size()) return;
  const std::scoped_lock lock{caches->mutex};
  for (std::size_t line = first / 64; line <= (first + size - 1) / 64; ++line) {
    std::bitset<most_ranks>& holders = caches->holders[line];
    if (holders[this_rank] && (!writes || holders.count() == 1)) continue;
    ++caches->transfers[this_rank];
    // A read is served by the nearest holder, and a write must reach the farthest.
    int distance = writes || holders.none() ? 0 : 2;
    for (int holder = 0; holder < most_ranks; ++holder) {
      if (!holders[holder]) continue;
      const Domains theirs = domains_of_rank(holder);
      const Domains own = domains_of_rank(this_rank);
      const int apart = theirs.memory != own.memory ? 2 : theirs.cache != own.cache ? 1 : 0;
      distance = writes ? std::max(distance, apart) : std::min(distance, apart);
    }
    for (int level = 0; level < distance; ++level) ++caches->crossings.at(level);
    if (writes) holders.reset();
    holders.set(this_rank);
  }
}

/// Bytes that are never looked at, only accounted for.
class CountedPayload final : public memory::Payload {
 public:
  CountedPayload() : Payload{Bytes{1}, true} {}

  [[nodiscard]] Count units_in(const ConstBuffer& buffer) const override { return buffer.count; }
  void encode(const ConstBuffer& /*from*/, Count /*first*/, std::span<std::byte> wire) override {
    touch(wire.data(), wire.size(), true);
  }
  void decode(std::span<const std::byte> wire, const Buffer& /*to*/, Count /*first*/) override {
    touch(wire.data(), wire.size(), false);
  }
  void combine(const std::byte* left, const std::byte* right, std::byte* out,
               Count count) override {
    touch(left, count.value(), false);
    copy({right, count.value()}, out);
  }
  void copy(std::span<const std::byte> wire, std::byte* to) override {
    touch(wire.data(), wire.size(), false);
    touch(to, wire.size(), true);
  }

 private:
  [[nodiscard]] bool is_wire_form(const ConstBuffer& /*buffer*/) const override { return false; }
};

using Algorithm = void (*)(Channel&, memory::Payload&, const Call&);

struct Cost {
  double mean;
  double busiest;
  double across_caches;  ///< These two are for the mean rank.
  double across_sockets;
};

Cost cost_of(Algorithm algorithm, Collective kind, int ranks, std::size_t size,
             bool has_grid = false) {
  const auto segment =
      Segment::create(Segment::Kind::anonymous, Channel::area_size(ranks).times(ranks));
  Caches fresh{segment.value().bytes(),
               std::vector<std::bitset<most_ranks>>(segment->bytes().size() / 64),
               std::vector<double>(ranks)};
  caches = &fresh;
  constexpr int calls = 32;  // A lap of the flags, after one to warm up.
  std::barrier lap{ranks, [&]() noexcept {
                     std::ranges::fill(fresh.transfers, 0);
                     fresh.crossings = {};
                   }};
  std::vector<std::jthread> threads;
  threads.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      this_rank = rank;
      node::Waiter waiter;
      Channel channel{fresh.memory, rank, ranks, waiter};
      std::vector<Domains> domains(ranks);
      for (int other = 0; other < ranks; ++other) domains[other] = domains_of_rank(other);
      if (has_grid) channel.set_grid({domains, rank});
      CountedPayload payload;
      const Layout byte = Layout::of({Scalar::byte});
      const std::size_t blocks = kind == Collective::allgather ? ranks : 1;
      Call call{.kind = kind,
                .send = {nullptr, Count{size}, &byte},
                .receive = {nullptr, Count{size * blocks}, &byte}};
      call.receive_shares = Shares{Count{size}};
      for (int turn = 0; turn < 2 * calls; ++turn) {
        if (turn == calls) lap.arrive_and_wait();
        algorithm(channel, payload, call);
      }
    });
  }
  threads.clear();
  return {std::reduce(fresh.transfers.begin(), fresh.transfers.end()) / calls / ranks,
          std::ranges::max(fresh.transfers) / calls, fresh.crossings[0] / calls / ranks,
          fresh.crossings[1] / calls / ranks};
}

void as_chosen(Channel& channel, memory::Payload& payload, const Call& call) {
  try_perform(channel, payload, call);
}

void print_crossings(std::size_t size) {
  fmt::print("| allreduce, {} B |", size);
  for (int ranks = 32; ranks <= most_ranks; ranks *= 2) {
    const Cost grouped = cost_of(as_chosen, Collective::allreduce, ranks, size, true);
    const Cost flat = cost_of(as_chosen, Collective::allreduce, ranks, size);
    fmt::print(" {:.1f} / {:.1f} ({:.1f} / {:.1f}) |", grouped.across_caches,
               grouped.across_sockets, flat.across_caches, flat.across_sockets);
  }
  fmt::print("\n");
}

void print_row(const char* name, Collective kind, std::size_t size,
               std::initializer_list<Algorithm> flat) {
  fmt::print("| {}, {} B |", name, size);
  for (int ranks = 8; ranks <= most_ranks; ranks *= 2) {
    const Cost chosen = cost_of(as_chosen, kind, ranks, size);
    fmt::print(" {:.0f} / {:.0f}", chosen.mean, chosen.busiest);
    std::vector<double> others;
    for (const Algorithm algorithm : flat)
      others.push_back(cost_of(algorithm, kind, ranks, size).busiest);
    if (!others.empty()) fmt::print(" ({:.0f})", std::ranges::min(others));
    fmt::print(" |");
  }
  fmt::print("\n");
}

}  // namespace
}  // namespace allfold::node

// NOLINTBEGIN(*-naming, bugprone-macro-parentheses)
using allfold::node::touch;
#define ALLFOLD_ACCESSES(size)                                           \
  void __tsan_read##size(void* address) { touch(address, size, false); } \
  void __tsan_write##size(void* address) { touch(address, size, true); }
#define ALLFOLD_ATOMICS(bits)                                                                      \
  std::uint##bits##_t __tsan_atomic##bits##_load(const std::uint##bits##_t* address, int) {        \
    touch(address, 1, false);                                                                      \
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);                                             \
  }                                                                                                \
  void __tsan_atomic##bits##_store(std::uint##bits##_t* address, std::uint##bits##_t value, int) { \
    touch(address, 1, true);                                                                       \
    __atomic_store_n(address, value, __ATOMIC_SEQ_CST);                                            \
  }

extern "C" {
// clang-format off
ALLFOLD_ACCESSES(1) ALLFOLD_ACCESSES(2) ALLFOLD_ACCESSES(4) ALLFOLD_ACCESSES(8) ALLFOLD_ACCESSES(16)
ALLFOLD_ATOMICS(8) ALLFOLD_ATOMICS(32) ALLFOLD_ATOMICS(64)
void __tsan_read_range(void* address, std::size_t size) { touch(address, size, false); }
// clang-format on
void __tsan_write_range(void* address, std::size_t size) { touch(address, size, true); }
// Only reference counts use this, and they are private.
int __tsan_atomic32_fetch_add(int* address, int value, int /*order*/) {
  return __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST);
}
void __tsan_atomic_thread_fence(int /*order*/) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_vptr_update(void** /*where*/, void* /*value*/) {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_init() {}
}
// NOLINTEND(*-naming, bugprone-macro-parentheses)

int main() {
  using namespace allfold::node;
  using enum allfold::Collective;
  fmt::print("Lines per call and rank from another cache / socket (without the grid)\n");
  fmt::print("| Ranks | 32 | 64 | 128 |\n");
  for (const std::size_t size : {8, 512, 4096, 64 << 10}) print_crossings(size);
  fmt::print(
      "Lines per call: mean rank / busiest rank (busiest rank of the best flat algorithm)\n");
  fmt::print("| Ranks | 8 | 16 | 32 | 64 | 128 |\n");
  for (const std::size_t size : {8, 512})
    print_row("allreduce", allreduce, size, {fold_by_exchange, fold_shared_out});
  print_row("allreduce", allreduce, 4096, {fold_shared_out});
  print_row("allreduce", allreduce, 64 << 10, {});
  print_row("reduce", reduce, 8, {fold_by_exchange});
  print_row("scan", scan, 8, {fold_by_exchange});
  print_row("allgather", allgather, 8, {[](Channel& channel, auto& payload, auto& call) {
              allfold::node::gather(channel, payload, call);
            }});
  print_row("bcast", bcast, 8, {});
}
