#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/function_ref.hpp"
#include "memory/allocation.hpp"

namespace allfold::node {

/// One step of a collective, in which each rank has one slot and one flag.
struct Round {
  std::uint64_t number;
  std::uint64_t reuses;     ///< The latest earlier round whose memory this one takes over.
  std::size_t slot_offset;  ///< Within a rank's area.
  int flag_swap;            ///< 1 if two ranks have traded areas for this round's flags.
  int slot_swap;
};

/// The protocol by which the ranks of a node pass data through shared memory.
///
/// All ranks open the same rounds, with the same sizes, in the same order. In a round, a rank may
/// `claim` its slot, fill it and `publish` it, and may `await` the slots of others. Every rank
/// releases every round, in order, and has at most `max_open_slots` slots unreleased.
///
/// Each rank has an area: a counter of released rounds, a ring of flags and a ring of data. A small
/// slot lies beside its flag, so both arrive in one transfer. Two ranks trade areas on every lap of
/// a ring: each then writes the lines that it last read, which are already in its cache.
class Channel {
 public:
  static constexpr std::size_t max_open_slots = 4;

  static Bytes area_size(int ranks);

  /// `shared` is `ranks` zeroed areas. Long waits call `poke`, so that MPI makes progress.
  Channel(std::span<std::byte> shared, int rank, int ranks, std::function<void()> poke);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] Bytes max_slot_size() const { return Bytes{ring_size_ / (2 * max_open_slots)}; }

  /// Private memory of `max_slot_size` bytes.
  [[nodiscard]] std::byte* scratch() const { return scratch_.data(); }

  Round open(Bytes slot_size) {
    const std::uint64_t number = ++opened_;
    const std::size_t flag = flag_offset(number);
    Round round{number, 0, flag + sizeof(Flag), swap_on_lap(number / flag_count), 0};
    round.slot_swap = round.flag_swap;
    std::uint64_t start = ring_position_;
    if (slot_size.value() > inline_size) {
      start = take_from_ring(slot_size);
      round.slot_offset = ring_offset + (start & (ring_size_ - 1));
      round.slot_swap = swap_on_lap((start & ring_size_) == 0 ? 0 : 1);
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

  /// Tells the others that the claimed slot is ready.
  void publish(const Round& round) {
    Flag& flag = flag_of(round, rank_);
    flag.released = released_[rank_];
    flag.round.store(round.number, std::memory_order_release);
  }

  /// The slot of `peer`, once it is published.
  std::byte* await(const Round& round, int peer) {
    const Flag& flag = flag_of(round, peer);
    if (flag.round.load(std::memory_order_acquire) != round.number) await_flag(flag, round.number);
    released_[peer] = std::max(released_[peer], flag.released);
    return slot(round, peer);
  }

  [[nodiscard]] std::byte* slot(const Round& round, int owner) const {
    return area(owner ^ round.slot_swap) + round.slot_offset;
  }

  /// Ends this rank's use of `round` and of all before it.
  void release(const Round& round) {
    released_[rank_] = round.number;
    status_of(rank_).released.store(round.number, std::memory_order_release);
  }

  /// Runs one collective. If it throws, the ranks are out of step for good: those that wait for
  /// this one, and every later call, throw too.
  template <class Collective>
  void run(const Collective& collective) {
    if (broken_) throw_broken(rank_);
    try {
      collective();
    } catch (...) {
      mark_broken();
      throw;
    }
  }

 private:
  struct Status {
    std::atomic<std::uint64_t> released;
    std::atomic<bool> broken;
  };

  struct Flag {
    std::atomic<std::uint64_t> round;
    std::uint64_t released;  // A copy of the writer's counter, which spares readers a cache miss.
  };

  static constexpr std::size_t flag_count = 32;
  static constexpr std::size_t status_size = 2 * memory::cache_line;
  static constexpr std::size_t cell_size = 18 * memory::cache_line;
  static constexpr std::size_t inline_size = cell_size - sizeof(Flag);
  static constexpr std::size_t ring_offset = 40 << 10;
  static_assert(status_size + flag_count * cell_size <= ring_offset);

  /// Consecutive flags lie far apart, or a reader's prefetcher would take the next from its writer.
  static constexpr std::size_t flag_offset(std::uint64_t number) {
    return status_size + number * 13 % flag_count * cell_size;
  }

  [[nodiscard]] int swap_on_lap(std::uint64_t lap) const {
    return ranks_ == 2 && lap % 2 == 1 ? 1 : 0;
  }
  [[nodiscard]] std::byte* area(int index) const {
    return shared_ + static_cast<std::size_t>(index) * (ring_offset + ring_size_);
  }
  [[nodiscard]] Status& status_of(int owner) const {
    return *reinterpret_cast<Status*>(area(owner));
  }
  [[nodiscard]] Flag& flag_of(const Round& round, int owner) const {
    return *reinterpret_cast<Flag*>(area(owner ^ round.flag_swap) + flag_offset(round.number));
  }

  std::uint64_t take_from_ring(Bytes size);
  void await_releases(std::uint64_t round);
  void await_flag(const Flag& flag, std::uint64_t round);
  template <class Condition>
  void wait_until(const Condition& holds);
  void give_way(std::size_t attempt);
  void mark_broken();
  [[noreturn]] static void throw_broken(int culprit);

  std::byte* shared_;
  int rank_;
  int ranks_;
  std::size_t ring_size_;  // A power of two.
  std::uint64_t opened_ = 0;
  std::uint64_t retired_ = 0;        // Rounds up to here have had their memory taken over.
  std::uint64_t ring_position_ = 0;  // Counts on across laps.
  std::array<std::uint64_t, flag_count> ring_starts_{};
  std::vector<std::uint64_t> released_;  // By each rank, as far as this one knows.
  std::uint64_t released_by_all_ = 0;
  bool shares_a_core_ = false;
  bool broken_ = false;
  memory::Allocation scratch_;
  std::function<void()> poke_;
};

}  // namespace allfold::node
