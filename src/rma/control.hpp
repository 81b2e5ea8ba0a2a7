#pragma once

#include <array>
#include <atomic>

#include "node/inbox.hpp"

namespace allfold::mpi::rma {

using Counter = std::atomic<std::uint64_t>;

/// The memory that a rank has attached to a dynamic window. Entries never move, so a reader sees
/// each that is in use whole.
struct Regions {
  struct Entry {
    Counter begin;
    Counter end;  ///< 0 if the entry is free.
  };

  Counter used;      ///< No later entry is.
  Counter unlisted;  ///< While the table cannot hold all, no address is refused.
  std::array<Entry, 255> entries;
  std::array<std::atomic<bool>, 255> is_on_device;  ///< For each entry.

  void add(std::uint64_t begin, std::uint64_t end, bool lies_on_device);
  void remove(std::uint64_t begin);
  [[nodiscard]] bool hold(std::uint64_t begin, std::uint64_t end) const;
  [[nodiscard]] bool hold_on_device(std::uint64_t address) const;
};

/// What a rank shows its peers, in zeroed memory: shared on one node, and an MPI window otherwise.
/// Two counters for each rank follow it.
struct Control {
  /// Whoever changes the window's memory or reads its inbox holds this.
  node::SharedLock guard;

  /// The library's own lock epochs, first come, first served.
  alignas(memory::cache_line) Counter tickets;
  Counter admitted;
  Counter finished;

  /// A rank is at most one fence ahead of another, so two are enough.
  alignas(memory::cache_line) std::array<Counter, 2> arrivals;
  Counter barriers;
  alignas(memory::cache_line) Counter fences_left;
  std::array<std::atomic<std::uint8_t>, 2>
      wants_batches;        ///< From an even fence on, and an odd one.
  Counter put_batch_bytes;  ///< Across nodes: how much of the room for batches is in use.
  alignas(memory::cache_line) std::atomic<int> receivers;  ///< Threads that are emptying the inbox.
  std::atomic<bool> has_rung;
  std::atomic<bool> has_reader;
  alignas(memory::cache_line) Regions regions;

  /// How often this rank has posted to `origin`, and how often `origin` has completed since.
  Counter& posts(int origin) { return reinterpret_cast<Counter*>(this + 1)[2 * origin]; }
  Counter& completions(int origin) { return (&posts(origin))[1]; }

  /// Across nodes, this follows the counters. Origins leave records there as they complete.
  static constexpr Bytes batch_room{(1 << 20) + (64 << 10)};  // A MiB and its headers.
  std::byte* put_batches(int ranks) {
    return reinterpret_cast<std::byte*>(this) + size(ranks).value();
  }

  static Bytes size(int ranks) {
    return Bytes{memory::whole_cache_lines(sizeof(Control) + 2 * sizeof(Counter) * ranks)};
  }
};

/// Follows each `Control` on one node, unless the window's memory is shared too.
struct InboxArea {
  static constexpr std::size_t reply_room = 32 << 10;

  node::Inbox inbox;
  std::byte replies[reply_room];  ///< Targets put here what this rank has fetched.
};

/// For a counter that only one thread changes.
inline void advance(Counter& counter) {
  counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

}  // namespace allfold::mpi::rma
