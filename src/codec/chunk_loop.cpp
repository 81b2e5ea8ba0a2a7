#include "codec/chunk_loop.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "core/threads.hpp"

namespace allfold::codec {
namespace {

using Step = FunctionRef<ChunkResult(const ChunkTask&)>;

constexpr std::size_t chunk_room = largest_chunk_size + chunk_slack;
/// Long enough to hide a hand-over between threads, and short enough to stay in their caches.
constexpr std::size_t longest_batch = 32;
constexpr std::size_t shortest_batch = 8;

/// A place in a call: a chunk, and where it starts in each input.
struct Cursor {
  std::size_t chunk = 0;
  std::array<std::size_t, 2> offsets{};
};

struct Progress {
  Cursor cursor;
  std::size_t written = 0;
  Status status = Status::ok;
  bool is_out_of_room = false;

  [[nodiscard]] bool has_failed() const { return status != Status::ok || is_out_of_room; }
};

std::size_t chunks_of(const ChunkLoop& loop) {
  return divide_up(loop.values.value(), chunk_length);
}

/// A short call, such as one step of a collective, still has a batch for each thread.
std::size_t batch_chunks(const ChunkLoop& loop) {
  return std::clamp(divide_up(chunks_of(loop), loop.threads), shortest_batch, longest_batch);
}

/// Finds the inputs of the chunk at `cursor`, and moves past them if their headers are sound.
Status take_chunk(const ChunkLoop& loop, Cursor& cursor, ChunkTask& task) {
  task.start = cursor.chunk * chunk_length;
  task.count = std::min(chunk_length, loop.values.value() - task.start);
  Cursor next{cursor.chunk + 1};
  for (std::size_t input = 0; input < loop.inputs.size(); ++input) {
    const auto rest = loop.inputs[input].subspan(cursor.offsets[input]);
    const Status status = check_header(rest.data(), rest.size(), task.count);
    if (status != Status::ok) return status;
    task.inputs[input] = rest.data();
    next.offsets[input] = cursor.offsets[input] + read_header(rest.data()).size;
  }
  cursor = next;
  return Status::ok;
}

/// Runs the chunks from `cursor` to chunk `end`. Near the end of a buffer, they go through a copy.
Progress run_in_order(const ChunkLoop& loop, Step step, Cursor cursor, std::size_t end,
                      std::span<std::byte> out) {
  std::array<std::array<std::byte, chunk_room>, 3> copies;
  Progress progress{cursor};
  for (; cursor.chunk < end; progress.cursor = cursor) {
    ChunkTask task{};
    progress.status = take_chunk(loop, cursor, task);
    for (std::size_t input = 0; input < loop.inputs.size() && !progress.has_failed(); ++input) {
      const std::size_t size = cursor.offsets[input] - progress.cursor.offsets[input];
      if (size > largest_chunk_size) {
        progress.status = Status::bad_size;
      } else if (loop.inputs[input].size() - cursor.offsets[input] < chunk_slack) {
        std::memcpy(copies[input].data(), task.inputs[input], size);
        std::memset(copies[input].data() + size, 0, chunk_slack);
        task.inputs[input] = copies[input].data();
      }
    }
    if (progress.has_failed()) break;
    const auto rest = out.subspan(progress.written);
    task.out = rest.size() < chunk_room ? copies[2].data() : rest.data();
    const ChunkResult result = step(task);
    progress.status = result.status;
    progress.is_out_of_room = result.size > rest.size();
    if (progress.has_failed()) break;
    if (task.out != rest.data()) std::copy_n(task.out, result.size, rest.data());
    progress.written += result.size;
  }
  return progress;
}

/// Threads take batches in order. A batch's output waits in a slot of its thread until those before
/// it have a size, so the stream has no gaps to close afterwards.
class Batches {
 public:
  /// With several slots, a thread seldom waits for a slower one.
  static constexpr std::size_t slot_count = 3;

  Batches(const ChunkLoop& loop, Step step)
      : loop_{loop},
        step_{step},
        sizes_(divide_up(chunks_of(loop), batch_chunks(loop))),
        starts_(sizes_.size() + 1) {}

  void work(std::span<std::byte> buffer) {
    const std::size_t room = buffer.size() / slot_count;
    std::array<Slot, slot_count> slots{};
    Cursor start;
    for (std::size_t turn = 0; take_batch(start); turn = (turn + 1) % slot_count) {
      deliver(slots[turn]);
      const auto out = buffer.subspan(turn * room, room);
      const Progress batch = run_in_order(loop_, step_, start, end_of(start), out);
      if (batch.has_failed()) has_failed_ = true;
      slots[turn] = {start.chunk / batch_chunks(loop_), out.first(batch.written)};
      if (room != 0) announce(slots[turn]);
    }
    for (const Slot& slot : slots) deliver(slot);
  }

  /// Nothing if a chunk failed.
  [[nodiscard]] std::optional<Progress> result() const {
    return has_failed_ ? std::nullopt : std::optional{Progress{next_, starts_.back()}};
  }

 private:
  struct Slot {
    std::size_t batch;
    std::span<const std::byte> bytes;
  };

  [[nodiscard]] std::size_t end_of(Cursor start) const {
    return std::min(start.chunk + batch_chunks(loop_), chunks_of(loop_));
  }

  /// Waking from a sleep would take longer than a batch.
  std::unique_lock<std::mutex> lock() {
    while (!mutex_.try_lock()) std::this_thread::yield();
    return {mutex_, std::adopt_lock};
  }

  bool take_batch(Cursor& start) {
    const auto held = lock();
    if (has_failed_ || next_.chunk == chunks_of(loop_)) return false;
    start = next_;
    for (ChunkTask task{}; next_.chunk < end_of(start) && !has_failed_;) {
      if (take_chunk(loop_, next_, task) != Status::ok) has_failed_ = true;
    }
    return !has_failed_;
  }

  void announce(const Slot& slot) {
    const auto held = lock();
    sizes_[slot.batch] = slot.bytes.size();
    for (std::size_t at = placed_; at < sizes_.size() && sizes_[at]; placed_ = ++at) {
      starts_[at + 1] = starts_[at] + *sizes_[at];
    }
  }

  void deliver(const Slot& slot) {
    if (slot.bytes.empty()) return;
    while (placed_ <= slot.batch) std::this_thread::yield();
    if (starts_[slot.batch + 1] > loop_.out.size()) {
      has_failed_ = true;
    } else {
      std::ranges::copy(slot.bytes, loop_.out.data() + starts_[slot.batch]);
    }
  }

  const ChunkLoop& loop_;
  Step step_;
  std::mutex mutex_;
  Cursor next_;
  std::atomic<bool> has_failed_ = false;
  std::vector<std::optional<std::size_t>> sizes_;
  /// In the output stream. They are final up to index `placed_`.
  std::vector<std::size_t> starts_;
  std::atomic<std::size_t> placed_ = 0;
};

std::optional<Progress> run_in_batches(const ChunkLoop& loop, Step step, int threads) {
  const std::size_t room =
      loop.out.empty() ? 0 : Batches::slot_count * batch_chunks(loop) * chunk_room;
  const auto buffers = std::make_unique_for_overwrite<std::byte[]>(threads * room);
  Batches batches{loop, step};
  run_on_threads(threads, [&](int thread) { batches.work({buffers.get() + thread * room, room}); });
  return batches.result();
}

constexpr auto complaints = std::to_array<const char*>({
    "is sound",
    "is cut short",
    "holds another number of values",
    "has a damaged mask",
    "has a damaged width",
    "has a size that disagrees with its contents",
});

}  // namespace

Bytes run_chunks(const ChunkLoop& loop, Step step) {
  if (loop.threads < 1) {
    fail(ErrorCode::invalid_argument, "threads is {}, but must be at least 1", loop.threads);
  }
  const std::size_t chunks = chunks_of(loop);
  const auto threads = std::min<std::size_t>(loop.threads, divide_up(chunks, batch_chunks(loop)));
  std::optional<Progress> progress;
  if (threads > 1) progress = run_in_batches(loop, step, static_cast<int>(threads));
  // After a failure too, so that the error does not depend on which thread came first.
  if (!progress) progress = run_in_order(loop, step, {}, chunks, loop.out);

  if (progress->status != Status::ok) {
    fail(ErrorCode::io, "the compressed stream is damaged: chunk {} of {} {}",
         progress->cursor.chunk + 1, chunks, complaints.at(static_cast<int>(progress->status)));
  }
  if (progress->is_out_of_room) {
    fail(ErrorCode::io, "the compressed streams are damaged, or sum more operands than the grid's");
  }
  for (std::size_t input = 0; input < loop.inputs.size(); ++input) {
    if (const std::size_t rest = loop.inputs[input].size() - progress->cursor.offsets[input]) {
      fail(ErrorCode::io, "the compressed stream is damaged: {} bytes follow its {} values", rest,
           loop.values.value());
    }
  }
  return Bytes{progress->written};
}

}  // namespace allfold::codec
