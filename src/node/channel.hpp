#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/stamp.hpp"
#include "memory/allocation.hpp"
#include "node/grid.hpp"
#include "node/pacer.hpp"
#include "node/shared_heap.hpp"
#include "node/store_choice.hpp"
#include "node/waiter.hpp"

namespace allfold::node {

/// One step of a collective, in which each rank has one slot and one flag.
struct Round {
  std::uint64_t number;
  std::uint64_t reuses;     ///< The latest earlier round whose memory this one takes over.
  std::size_t slot_offset;  ///< Within a rank's ring if `is_in_ring`, or else its area.
  int slot_swap;            ///< 1 if two ranks have traded areas for this round's slots.
  bool is_in_ring = false;
};

/// Rings and scratch memory that only a device touches. Only the flags are then in the shared
/// areas.
struct DeviceRings {
  std::vector<std::byte*> rings;  ///< One for each rank.
  std::size_t ring_size;          ///< A power of two.
  std::size_t shortest_piece;
  std::byte* scratch;           ///< A quarter of `ring_size`.
  std::function<void()> drain;  ///< Waits for all that this rank has enqueued.
};

/// The protocol by which the ranks of a node pass data through shared memory.
///
/// All ranks open the same rounds, with the same sizes, in the same order. In a round, a rank may
/// `claim` its slot, fill it and `publish` it, and may `await` the slots of others. Every rank
/// releases every round, in order, and has at most `max_open_slots` slots unreleased.
///
/// Every flag also announces the size of its writer's message, and the call's stamp. Ranks that
/// disagree would open different rounds, so they either follow the writer's size or stop with an
/// error.
///
/// Each rank has an area: a counter of released rounds, a ring of flags and a ring of data. A small
/// slot lies beside its flag, so both arrive in one transfer. Two ranks trade areas on every lap of
/// a ring: each then writes the lines that it last read, which are already in its cache.
class Channel {
 public:
  static constexpr std::size_t max_open_slots = 4;

  /// How much fits beside a flag.
  static constexpr Bytes inline_size{1136};
  static constexpr std::size_t shortest_host_piece = 8 << 10;

  static Bytes area_size(int ranks);
  static constexpr Bytes area_size_without_ring() { return Bytes{ring_offset}; }

  /// `shared` is `ranks` zeroed areas.
  Channel(std::span<std::byte> shared, int rank, int ranks, Waiter& waiter);
  Channel(std::span<std::byte> shared, int rank, DeviceRings device, Waiter& waiter);

  [[nodiscard]] bool is_on_device() const { return drain_ != nullptr; }
  /// Such slots take nothing from the ring, so rounds of such sizes are interchangeable.
  [[nodiscard]] bool is_inline(Bytes size) const { return size <= inline_limit_; }
  [[nodiscard]] std::size_t shortest_piece() const { return shortest_piece_; }
  [[nodiscard]] std::size_t longest_piece() const { return longest_piece_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] Bytes max_slot_size() const { return Bytes{ring_size_ / (2 * max_open_slots)}; }

  /// Two blocks of private memory, of `max_slot_size` bytes each.
  [[nodiscard]] std::byte* scratch(std::size_t block = 0) const {
    return scratch_ + block * max_slot_size().value();
  }

  StoreChoice& store_choice() { return store_choice_; }
  Borrower& borrower() { return borrower_; }
  /// Empty unless it has been set, which all ranks must do alike.
  [[nodiscard]] const Grid& grid() const { return grid_; }
  void set_grid(Grid grid) { grid_ = std::move(grid); }

  Round open(Bytes slot_size) {
    const std::uint64_t number = ++opened_;
    Round round{number, 0, flag_offset(number) + sizeof(Flag), swap_on_lap(number / flag_count)};
    std::uint64_t start = ring_position_;
    if (!is_inline(slot_size)) {
      start = take_from_ring(slot_size);
      round.slot_offset = start & (ring_size_ - 1);
      round.is_in_ring = true;
      round.slot_swap = swap_on_lap((start & ring_size_) == 0 || is_on_device() ? 0 : 1);
    }
    while (retired_ + 1 < number &&
           (retired_ + flag_count < number ||
            ring_starts_[(retired_ + 1) % flag_count] + ring_size_ < ring_position_)) {
      ++retired_;
    }
    ring_starts_[number % flag_count] = start;
    round.reuses = retired_;
    return round;
  }

  /// This rank's slot, once no rank uses its memory any more.
  std::byte* claim(const Round& round) {
    if (released_by_all_ < round.reuses) await_releases(round.reuses);
    return slot(round, rank_);
  }

  /// Sets the size that this rank's flags announce, and that `await` expects.
  void announce(Bytes size) { announced_ = size.value() << lag_bits; }

  /// Tells the others that the claimed slot is ready.
  void publish(const Round& round) { deliver(round, rank_); }

  /// After a claim, a rank may fill and publish the slot of an `owner` that only reads in this
  /// round.
  void deliver(const Round& round, int owner) {
    if (is_on_device()) [[unlikely]]
      drain();
    Flag& flag = flag_of(round.number, owner);
    flag.note = announced_ | (round.number - released_[rank_]);
    flag.mark.store(mark_of(round.number), std::memory_order_release);
  }

  /// The slot of `peer`, once it is published. Throws `mismatch` if it announces another size.
  std::byte* await(const Round& round, int peer) {
    const Bytes size = await_size(round.number, peer, peer);
    if (size.value() != announced_ >> lag_bits)
      refuse_size(peer, size, Bytes{announced_ >> lag_bits});
    return slot(round, peer);
  }

  /// Waits until `writer` has published the slot of `owner`, and gives the size that it announced.
  /// The round need not be open yet.
  Bytes await_size(std::uint64_t round, int writer, int owner) {
    const Flag& flag = flag_of(round, owner);
    if (flag.mark.load(std::memory_order_acquire) != mark_of(round))
      await_flag(flag, round, writer);
    released_[writer] = std::max(released_[writer], round - flag.note % (1 << lag_bits));
    return Bytes{flag.note >> lag_bits};
  }

  [[nodiscard]] std::uint64_t next_round() const { return opened_ + 1; }

  [[noreturn]] void refuse_size(int peer, Bytes theirs, Bytes expected) const;

  [[nodiscard]] std::byte* slot(const Round& round, int owner) const {
    const int index = owner ^ round.slot_swap;
    return (round.is_in_ring ? rings_[index] : area(index)) + round.slot_offset;
  }

  /// For a round that each rank publishes only after releasing all earlier ones, once this rank has
  /// heard from all, if only through others. No claim then needs to read their counters for those.
  void note_that_all_reached(const Round& round) {
    released_by_all_ = std::max(released_by_all_, round.number - 1);
  }

  /// Ends this rank's use of `round` and of all before it.
  void release(const Round& round) {
    if (is_on_device()) [[unlikely]]
      return release_after_drain(round.number);
    release_now(round.number);
  }

  /// Runs one collective. If it throws, the ranks are out of step for good: those that wait for
  /// this one, and every later call, throw too.
  template <class Collective>
  void run(Stamp stamp, const Collective& collective) {
    if (broken_) throw_broken(rank_);
    stamp_ = stamp;
    try {
      collective();
      if (is_on_device()) [[unlikely]]
        come_to_rest();
    } catch (...) {
      give_up();
      throw;
    }
    if (pacer_.is_due()) waiter_->poke();
  }

  void give_up();
  /// Whether any rank has given up.
  [[nodiscard]] bool is_broken() const { return status_of(0).culprit.load() != 0; }

  /// Throws if so.
  void require_everyone() const;
  /// Throws `mismatch` unless the stamps are of one call.
  void require_same_stamp(Stamp own, Stamp theirs, int peer) const;
  [[nodiscard]] Notice& notice_of(int owner) const { return status_of(owner).notice; }

 private:
  struct Status {
    std::atomic<std::uint64_t> released;
    /// In rank 0's area: 1 plus the first rank that gave up. Long waits read it, so it has a line
    /// that is seldom written.
    alignas(memory::cache_line) std::atomic<int> culprit;
    std::atomic<int> core;  ///< 1 plus that on which this rank last waited for long.
    alignas(memory::cache_line) Notice notice;
  };

  struct Flag {
    /// The round's number above the stamp. What is left of the number wraps after 10^12 rounds.
    std::atomic<std::uint64_t> mark;
    /// The announced size, above how far the writer's releases lag behind this round. The lag
    /// spares readers a cache miss on the writer's counter.
    std::uint64_t note;
  };

  static constexpr std::size_t flag_count = 32;
  static constexpr std::size_t status_size = sizeof(Status);
  static constexpr std::size_t cell_size = 18 * memory::cache_line;
  static constexpr int lag_bits = 8;
  static constexpr std::size_t ring_offset = 40 << 10;
  static_assert(sizeof(Flag) + inline_size.value() == cell_size);
  static_assert(status_size + flag_count * cell_size <= ring_offset);

  /// Consecutive flags lie far apart, or a reader's prefetcher would take the next from its writer.
  static constexpr std::size_t flag_offset(std::uint64_t number) {
    return status_size + number * 13 % flag_count * cell_size;
  }

  [[nodiscard]] std::uint64_t mark_of(std::uint64_t round) const {
    return round << Stamp::bit_count | stamp_.bits();
  }
  [[nodiscard]] int swap_on_lap(std::uint64_t lap) const {
    return ranks_ == 2 && lap % 2 == 1 ? 1 : 0;
  }
  [[nodiscard]] std::byte* area(int index) const {
    return shared_ + static_cast<std::size_t>(index) * area_size_;
  }
  [[nodiscard]] Status& status_of(int owner) const {
    return *reinterpret_cast<Status*>(area(owner));
  }
  [[nodiscard]] Flag& flag_of(std::uint64_t round, int owner) const {
    return *reinterpret_cast<Flag*>(area(owner ^ swap_on_lap(round / flag_count)) +
                                    flag_offset(round));
  }

  void release_now(std::uint64_t round) {
    released_[rank_] = round;
    status_of(rank_).released.store(round, std::memory_order_release);
  }

  void drain();
  void release_after_drain(std::uint64_t round);
  void come_to_rest();
  std::uint64_t take_from_ring(Bytes size);
  void await_releases(std::uint64_t round);
  void await_flag(const Flag& flag, std::uint64_t round, int writer);
  template <class Condition>
  void wait_for(int peer, const Condition& holds);
  void keep_waiting_for(int peer, FunctionRef<bool()> holds);
  [[nodiscard]] bool finds_peer_on_this_core() const;
  [[noreturn]] void throw_broken(int culprit) const;

  std::byte* shared_;
  int rank_;
  int ranks_;
  std::size_t ring_size_;  // A power of two.
  std::size_t area_size_;
  std::vector<std::byte*> rings_;
  Bytes inline_limit_ = inline_size;
  std::size_t shortest_piece_ = shortest_host_piece;
  std::size_t longest_piece_ = 64 << 10;
  std::uint64_t opened_ = 0;
  std::uint64_t announced_ = 0;
  Stamp stamp_;
  Pacer pacer_;
  std::uint64_t retired_ = 0;        // Rounds up to here have had their memory taken over.
  std::uint64_t ring_position_ = 0;  // Counts on across laps.
  std::array<std::uint64_t, flag_count> ring_starts_{};
  std::vector<std::uint64_t> released_;  // By each rank, as far as this one knows.
  std::uint64_t released_by_all_ = 0;
  bool shares_a_core_ = false;
  bool broken_ = false;
  StoreChoice store_choice_;
  memory::Allocation host_scratch_;
  std::byte* scratch_;
  Waiter* waiter_;
  std::function<void()> drain_;
  Borrower borrower_;
  Grid grid_;
  std::uint64_t release_due_ = 0;  // A round that the device may still be reading.
};

}  // namespace allfold::node
