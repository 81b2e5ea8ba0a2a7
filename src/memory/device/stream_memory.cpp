#include "memory/device/stream_memory.hpp"

#include <map>
#include <mutex>

namespace allfold::memory {

StreamAllocation allocate_scratch(Stream stream, Bytes size) {
  return {size.is_zero() ? nullptr : device()->allocate_for(stream, size.value()), {stream}};
}

StreamAllocation allocate_kept(Stream stream, Bytes size) {
  const Stream releases = release_stream(stream.ordinal);
  const KeptMemoryUse use{stream};  // The allocation is itself work, which a release must follow.
  return {allocate_scratch(stream, size).release(), {releases}};
}

Stream release_stream(int ordinal) {
  struct Streams {
    std::mutex mutex;
    std::map<int, Stream> of_gpu;
  };
  // Never destroyed: the runtime may be gone by the time that destructors run.
  static auto* const streams = new Streams;
  const std::scoped_lock lock{streams->mutex};
  if (!streams->of_gpu.contains(ordinal))
    streams->of_gpu.emplace(ordinal, device()->create_stream(ordinal));
  return streams->of_gpu.at(ordinal);
}

KeptMemoryUse::~KeptMemoryUse() {
  try {
    try {
      Milestone{stream_}.precede(releases_);
    } catch (const std::exception&) {
      device()->synchronize(stream_);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A stream that cannot be waited for runs nothing more, and its next user is told.
  }
}

}  // namespace allfold::memory
