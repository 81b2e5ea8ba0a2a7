#pragma once

// Device memory that is taken and given back in stream order, so that the host never waits for it.

#include <memory>

#include "core/sizes.hpp"
#include "memory/device/device.hpp"

namespace allfold::memory {

struct ReleaseAfter {
  Stream stream;
  void operator()(std::byte* memory) const { device()->release_after(stream, memory); }
};

/// Null if it is empty.
using StreamAllocation = std::unique_ptr<std::byte, ReleaseAfter>;

struct DestroyEvent {
  int ordinal;
  void operator()(void* handle) const { device()->destroy(Event{handle, ordinal}); }
};

/// The work that was on a stream at one moment.
class Milestone {
 public:
  explicit Milestone(Stream stream) : event_{device()->record(stream).handle, {stream.ordinal}} {}

  /// Makes the later work of a stream wait for it.
  void precede(Stream stream) const {
    device()->wait(stream, {event_.get(), event_.get_deleter().ordinal});
  }

 private:
  std::unique_ptr<void, DestroyEvent> event_;
};

/// For the work of one stream, which outlives it.
StreamAllocation allocate_scratch(Stream stream, Bytes size);

/// For any stream that follows `stream`, within a `KeptMemoryUse`. It may be dropped while that
/// work is pending, and after those streams are gone.
StreamAllocation allocate_kept(Stream stream, Bytes size);

/// Kept memory is released on this stream, which waits for every use that has ended.
Stream release_stream(int ordinal);

/// Spans the enqueuing of work that touches kept memory. It must end before that is dropped.
class KeptMemoryUse {
 public:
  explicit KeptMemoryUse(Stream stream)
      : stream_{stream}, releases_{release_stream(stream.ordinal)} {}
  KeptMemoryUse(const KeptMemoryUse&) = delete;
  KeptMemoryUse& operator=(const KeptMemoryUse&) = delete;
  ~KeptMemoryUse();

 private:
  Stream stream_;
  Stream releases_;
};

}  // namespace allfold::memory
