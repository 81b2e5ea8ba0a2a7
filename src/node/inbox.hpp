#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "core/function_ref.hpp"
#include "memory/allocation.hpp"

namespace allfold::node {

/// A lock between processes. It starts as zeroed memory.
class alignas(memory::cache_line) SharedLock {
 public:
  bool try_lock() {
    return !held_.load(std::memory_order_relaxed) &&
           !held_.exchange(true, std::memory_order_acquire);
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_;
};

/// A ring of records in shared memory, for any number of writers and one reader at a time. It
/// starts as zeroed memory, and nothing in it waits.
class Inbox {
 public:
  static constexpr std::size_t capacity = 256 << 10;
  static constexpr std::size_t longest_record = capacity / 2 - memory::cache_line;

  /// Lets `fill` write a record that starts on a cache line, unless there is no room or another
  /// writer is at work.
  bool try_push(std::size_t size, FunctionRef<void(std::byte*)> fill);

  /// For an inbox that nobody uses.
  void clear() {
    seen_read_ = 0;
    written_ = read_ = 0;
  }

  /// Bytes so far. They only grow.
  [[nodiscard]] std::uint64_t written() const { return written_.load(std::memory_order_acquire); }
  [[nodiscard]] std::uint64_t read() const { return read_.load(std::memory_order_acquire); }
  [[nodiscard]] bool is_empty() const { return read() == written(); }

  /// Gives `use` the oldest record, if there is one, and then drops it.
  bool pop(FunctionRef<void(const std::byte*)> use);

  /// The first bytes of each record are the inbox's own.
  struct Header {
    std::uint64_t size;  ///< 0 means that the next record is at the start of the ring.
  };

 private:
  SharedLock writing_;
  std::uint64_t seen_read_;  // What a writer last saw, so that it seldom takes the reader's line.
  alignas(memory::cache_line) std::atomic<std::uint64_t> written_;
  alignas(memory::cache_line) std::atomic<std::uint64_t> read_;
  alignas(memory::cache_line) std::byte ring_[capacity];
};

}  // namespace allfold::node
