#pragma once

#include <atomic>
#include <cstdint>

namespace allfold::node {

/// What a rank shows to those of its node that have waited for long.
struct Notice {
  /// Its nonblocking calls that have not ended.
  std::atomic<std::uint32_t> unfinished;
  /// Held by the thread that advances them.
  std::atomic<std::uint32_t> is_driven;
  /// Counts up to wake its helper thread.
  std::atomic<std::uint32_t> bell;
  /// The number of the call in which it last waited for long, above that call's stamp.
  std::atomic<std::uint64_t> waits_in;
};

/// What a call does while it waits, beyond looking again. By default, nothing.
class Waiter {
 public:
  Waiter() = default;
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  virtual ~Waiter() = default;

  /// Whether a wait must not block, but `hand_back` and look again when that returns.
  [[nodiscard]] bool is_polled() const { return is_polled_; }
  /// `peer` is the rank that has been looked for `attempt` times.
  virtual void hand_back(int /*peer*/, std::size_t /*attempt*/) {}

  /// Lets the program's own messages advance. It comes in waits, and now and then without one.
  virtual void poke() {}
  /// Comes again and again in a long wait for `peer`, which is -1 if that is not a rank of the
  /// channel. It may throw.
  virtual void look_around(int /*peer*/, bool /*is_first_look*/) {}
  /// The number by which the program knows a rank of the channel.
  [[nodiscard]] virtual int name_of(int peer) const { return peer; }

 protected:
  bool is_polled_ = false;
};

}  // namespace allfold::node
