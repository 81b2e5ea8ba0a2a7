#include "node/channel.hpp"

#include <sched.h>

#include <algorithm>
#include <bit>

#include "node/relax.hpp"

namespace allfold::node {
namespace {

/// Two ranks' rings fit a core's L2 cache. With more ranks a slot is cut into more shares, so the
/// ring grows to keep them long.
std::size_t ring_size_for(int ranks) {
  const std::size_t wanted = std::bit_ceil(static_cast<std::size_t>(ranks)) * (64 << 10);
  return std::clamp<std::size_t>(wanted, 512 << 10, 2 << 20);
}

}  // namespace

Bytes Channel::area_size(int ranks) { return Bytes{ring_offset + ring_size_for(ranks)}; }

Channel::Channel(std::span<std::byte> shared, int rank, int ranks, Waiter& waiter)
    : shared_{shared.data()},
      rank_{rank},
      ranks_{ranks},
      ring_size_{ring_size_for(ranks)},
      area_size_{area_size(ranks).value()},
      released_(ranks),
      host_scratch_{max_slot_size().times(2)},
      scratch_{host_scratch_.data()},
      waiter_{&waiter} {
  if (shared.size() != area_size(ranks).times(ranks).value()) {
    fail(ErrorCode::invalid_argument, "{} bytes are not the areas of {} ranks", shared.size(),
         ranks);
  }
  for (int owner = 0; owner < ranks; ++owner) rings_.push_back(area(owner) + ring_offset);
}

Channel::Channel(std::span<std::byte> shared, int rank, DeviceRings device, Waiter& waiter)
    : shared_{shared.data()},
      rank_{rank},
      ranks_{narrow<int>(device.rings.size())},
      ring_size_{device.ring_size},
      area_size_{ring_offset},
      rings_{std::move(device.rings)},
      inline_limit_{0},
      shortest_piece_{std::min(device.shortest_piece, max_slot_size().value())},
      longest_piece_{max_slot_size().value()},
      released_(ranks_),
      scratch_{device.scratch},
      waiter_{&waiter},
      drain_{std::move(device.drain)} {}

void Channel::drain() {
  drain_();
  if (release_due_ != 0) release_now(std::exchange(release_due_, 0));
}

// The release waits for the next drain, so that the device reads this round while it fills the
// next.
void Channel::release_after_drain(std::uint64_t round) {
  if (std::exchange(release_due_, round) != 0) drain();
}

// A ring may be used for something else as soon as its owner's call returns.
void Channel::come_to_rest() {
  drain();
  await_releases(opened_);
}

std::uint64_t Channel::take_from_ring(Bytes size) {
  if (size > max_slot_size()) {
    fail(ErrorCode::invalid_count, "a slot of {} bytes exceeds the limit of {}", size.value(),
         max_slot_size().value());
  }
  const std::size_t length = memory::whole_cache_lines(size.value());
  const std::size_t left_on_lap = ring_size_ - (ring_position_ & (ring_size_ - 1));
  if (length > left_on_lap) ring_position_ += left_on_lap;
  return std::exchange(ring_position_, ring_position_ + length);
}

template <class Condition>
void Channel::wait_for(int peer, const Condition& holds) {
  for (std::size_t attempt = 1; waiter_->is_polled(); ++attempt) {
    if (holds()) return;
    waiter_->hand_back(peer, attempt);
  }
  for (int spin = 0; !shares_a_core_ && spin < spins_before_yielding; ++spin) {
    if (holds()) return;
    if (spin >= spins_before_pausing) relax();
  }
  if (!holds()) keep_waiting_for(peer, holds);
}

void Channel::await_releases(std::uint64_t round) {
  for (int peer = 0; peer < ranks_; ++peer) {
    if (released_[peer] >= round) continue;
    wait_for(peer, [&] {
      released_[peer] = status_of(peer).released.load(std::memory_order_acquire);
      return released_[peer] >= round;
    });
  }
  released_by_all_ = std::ranges::min(released_);
}

void Channel::await_flag(const Flag& flag, std::uint64_t round, int writer) {
  const std::uint64_t expected = mark_of(round);
  std::uint64_t mark = 0;
  wait_for(writer, [&] {
    mark = flag.mark.load(std::memory_order_acquire);
    return (mark ^ expected) >> Stamp::bit_count == 0;
  });
  if (mark != expected) require_same_stamp(stamp_, Stamp::from_bits(mark), writer);
}

void Channel::require_same_stamp(Stamp own, Stamp theirs, int peer) const {
  if (const char* difference = own.difference_from(theirs)) {
    fail(ErrorCode::mismatch, "rank {} differs from this rank in the {}; ALLFOLD_CHECK=1 says more",
         waiter_->name_of(peer), difference);
  }
}

void Channel::require_everyone() const {
  if (const int culprit = status_of(0).culprit.load(std::memory_order_relaxed))
    throw_broken(culprit - 1);
}

void Channel::keep_waiting_for(int peer, FunctionRef<bool()> holds) {
  Yielder yielder;
  bool has_company = finds_peer_on_this_core();
  for (std::size_t attempt = 1; !holds(); ++attempt) {
    waiter_->poke();
    if (attempt % pokes_per_look == 0) {
      // A rank may have finished this call since the last look, and given up in its next.
      if (is_broken()) return holds() ? void() : require_everyone();
      waiter_->look_around(peer, attempt == pokes_per_look);
      has_company = finds_peer_on_this_core();
    }
    shares_a_core_ = yielder.give_way(has_company);
  }
}

// Ranks that are not bound may meet on one core, though there are enough.
bool Channel::finds_peer_on_this_core() const {
  const int core = sched_getcpu() + 1;
  std::atomic<int>& own = status_of(rank_).core;
  if (own.load(std::memory_order_relaxed) != core) own.store(core, std::memory_order_relaxed);
  for (int peer = 0; peer < ranks_; ++peer) {
    if (peer != rank_ && status_of(peer).core.load(std::memory_order_relaxed) == core) return true;
  }
  return false;
}

void Channel::refuse_size(int peer, Bytes theirs, Bytes expected) const {
  fail(ErrorCode::mismatch,
       "rank {} has {} bytes where this rank expects {}; ALLFOLD_CHECK=1 says more",
       waiter_->name_of(peer), theirs.value(), expected.value());
}

void Channel::give_up() {
  broken_ = true;
  std::atomic<int>& culprit = status_of(0).culprit;
  if (culprit.load(std::memory_order_relaxed) == 0)
    culprit.store(rank_ + 1, std::memory_order_release);
}

void Channel::throw_broken(int culprit) const {
  fail(ErrorCode::invalid_communicator,
       "the communicator is unusable: rank {} gave up in the middle of a collective",
       waiter_->name_of(culprit));
}

}  // namespace allfold::node
