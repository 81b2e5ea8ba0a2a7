#include "memory/device/stream_memory.hpp"

#include <atomic>
#include <list>
#include <map>
#include <mutex>

namespace allfold::memory {
namespace {

constexpr StreamAllocator device_pool{
    [](Stream stream, std::size_t size) { return device()->allocate_for(stream, size); },
    [](Stream stream, std::byte* memory) noexcept { device()->release_after(stream, memory); }};

constinit std::atomic<const StreamAllocator*> stream_allocator{&device_pool};

/// What captured graphs use. CUDA tells of a graph's end on a thread that must not call it, so
/// those owners go at the next use of kept memory.
class CapturedOwners {
 public:
  void add(Stream stream, std::shared_ptr<const void> owner) {
    const std::scoped_lock lock{mutex_};
    device()->after_captured_graph(
        stream, [](void* tie) { static_cast<Tie*>(tie)->is_over = true; },
        &ties_.emplace_back(std::move(owner)));
  }

  void drop_unused() {
    std::list<Tie> unused;
    const std::scoped_lock lock{mutex_};
    for (auto tie = ties_.begin(); tie != ties_.end();) {
      if (const auto own = tie++; own->is_over) unused.splice(unused.end(), ties_, own);
    }
  }

 private:
  struct Tie {
    std::shared_ptr<const void> owner;
    std::atomic<bool> is_over{false};
  };

  std::mutex mutex_;
  std::list<Tie> ties_;
};

}  // namespace

void allocate_from(const StreamAllocator& allocator) { stream_allocator = &allocator; }

StreamAllocation allocate_scratch(Stream stream, Bytes size) {
  const StreamAllocator* source = stream_allocator;
  return {size.is_zero() ? nullptr : source->allocate(stream, size.value()), {stream, source}};
}

StreamAllocation allocate_kept(Stream stream, Bytes size) {
  const Stream releases = release_stream(stream.ordinal);
  StreamAllocation memory = allocate_scratch(releases, size);
  Milestone{releases}.precede(stream);
  return memory;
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

KeptMemoryUse::KeptMemoryUse(Stream stream, std::shared_ptr<const void> owner)
    : stream_{stream},
      releases_{release_stream(stream.ordinal)},
      is_captured_{device()->is_captured(stream)} {
  // Never destroyed, as a graph may outlive the program's static objects.
  static auto* const owners = new CapturedOwners;
  is_captured_ ? owners->add(stream, std::move(owner)) : owners->drop_unused();
}

KeptMemoryUse::~KeptMemoryUse() {
  if (is_captured_) return;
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
