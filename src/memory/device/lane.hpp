#pragma once

#include <memory>

#include "memory/device/queue.hpp"
#include "memory/device/resources.hpp"

namespace allfold::memory {

/// A queue with pinned memory, for one direction of one call. Both are slow to make, so they are
/// pooled.
class Lane {
 public:
  static constexpr Bytes pinned_size{3 << 20};
  /// How many a process keeps between calls.
  static constexpr std::size_t most_idle = 4;

  struct GiveBack {
    void operator()(Lane* lane) const noexcept;
  };
  using Lease = std::unique_ptr<Lane, GiveBack>;

  static Lease lease(int ordinal);
  static void free_idle_lanes();

  explicit Lane(int ordinal) : queue_{ordinal} {}

  DeviceQueue& queue() { return queue_; }
  std::byte* pinned() {
    if (!pinned_)
      pinned_ = allocate_with_device({MemoryKind::pinned, queue_.ordinal()}, pinned_size);
    return pinned_.get();
  }

 private:
  DeviceAllocation pinned_;  // Outlives the queue, which may still be using it.
  DeviceQueue queue_;
};

}  // namespace allfold::memory
