#pragma once

// Device memory that is taken and given back in stream order, so that the host never waits for it.

#include <memory>

#include "core/sizes.hpp"
#include "memory/device/device.hpp"

namespace allfold::memory {

/// Where such memory comes from. What is released may serve later work of the same stream at once.
struct StreamAllocator {
  std::byte* (*allocate)(Stream stream, std::size_t size);
  void (*release)(Stream stream, std::byte* memory) noexcept;
};

/// From now on, in place of the device's pool. The allocator is never destroyed.
void allocate_from(const StreamAllocator& allocator);

struct ReleaseAfter {
  Stream stream;
  const StreamAllocator* allocator;
  void operator()(std::byte* memory) const { allocator->release(stream, memory); }
};

/// Null if it is empty.
using StreamAllocation = std::unique_ptr<std::byte, ReleaseAfter>;

/// The work that was on a stream at one moment.
class Milestone {
 public:
  explicit Milestone(Stream stream) : Milestone{device()->record(stream)} {}

  /// Makes the later work of a stream wait for it. A captured stream cannot, so then the host
  /// waits.
  void precede(Stream stream) const {
    device()->is_captured(stream) ? device()->await(event()) : device()->wait(stream, event());
  }
  [[nodiscard]] bool has_passed() const { return device()->has_passed(event()); }

 private:
  struct Destroy {
    int ordinal;
    void operator()(void* handle) const { device()->destroy(Event{handle, ordinal}); }
  };

  explicit Milestone(Event event) : event_{event.handle, {event.ordinal}} {}
  [[nodiscard]] Event event() const { return {event_.get(), event_.get_deleter().ordinal}; }

  std::unique_ptr<void, Destroy> event_;
};

/// For the work of one stream, which outlives it.
StreamAllocation allocate_scratch(Stream stream, Bytes size);

/// For any stream that follows `stream`, within a `KeptMemoryUse`. It may be dropped while that
/// work is pending, and after those streams are gone.
StreamAllocation allocate_kept(Stream stream, Bytes size);

/// Kept memory belongs to this stream, which waits for every use that has ended.
Stream release_stream(int ordinal);

/// Spans the enqueuing of work that touches kept memory. It must end before that is dropped.
class KeptMemoryUse {
 public:
  /// If the stream is being captured, the graph keeps the memory's `owner` alive.
  explicit KeptMemoryUse(Stream stream, std::shared_ptr<const void> owner = nullptr);
  KeptMemoryUse(const KeptMemoryUse&) = delete;
  KeptMemoryUse& operator=(const KeptMemoryUse&) = delete;
  ~KeptMemoryUse();

 private:
  Stream stream_;
  Stream releases_;
  bool is_captured_;
};

}  // namespace allfold::memory
