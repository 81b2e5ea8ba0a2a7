#pragma once

#include <span>
#include <vector>

#include "engine/network/cursor.hpp"

namespace allfold::engine {

/// Turns a chunk's plain units into a stream whose length depends on the data, and back.
class StreamCoder {
 public:
  using Stream = std::span<const std::byte>;
  using Room = std::span<std::byte>;

  StreamCoder() = default;
  StreamCoder(const StreamCoder&) = delete;
  StreamCoder& operator=(const StreamCoder&) = delete;
  virtual ~StreamCoder() = default;

  /// The most that any stream of so many units takes.
  [[nodiscard]] virtual Bytes capacity(Count count) const = 0;

  [[nodiscard]] virtual bool is_of_this_call(Stream stream) const = 0;
  // These three give the size of what they wrote. `out` shares no byte with an operand.
  virtual Bytes encode(const std::byte* units, Count count, Room out) const = 0;
  virtual Bytes combine(Stream left, Stream right, Count count, Room out) const = 0;
  virtual Bytes combine_with_units(Stream stream, const std::byte* units, Count count,
                                   Room out) const = 0;

  virtual void decode(Stream stream, std::byte* units, Count count) const = 0;
  virtual void decode_combined(Stream left, Stream right, std::byte* units, Count count) const = 0;
};

/// What the windows of a call share. A step ends before another starts, so one of each will do.
struct StreamWorkspace {
  const StreamCoder& coder;
  std::size_t capacity;  ///< Of a slot.
  std::byte* spare;      ///< A slot that holds nothing.
  std::byte* units;      ///< Room for a chunk's plain units.
};

/// One window's slots, each of which holds a stream. Every step has a single chunk.
class StreamSlots {
 public:
  StreamSlots(StreamWorkspace& workspace, std::byte* memory, int count);

  [[nodiscard]] StreamCoder::Stream stream(schedule::Place slot) const { return slots_[slot]; }
  [[nodiscard]] StreamCoder::Room room(schedule::Place slot) const {
    return {slots_[slot].data(), workspace_.capacity};
  }
  /// Takes note of a stream that `peer` has sent into the slot. Throws `mismatch` at a foreign one.
  void admit(schedule::Place slot, Bytes size, int peer);

  void copy(const schedule::Step& step, const Cursor& cursor);
  void combine(const schedule::Step& step, const Cursor& cursor);

 private:
  void deliver(StreamCoder::Stream stream, int chunk, const Cursor& cursor) const;

  StreamWorkspace& workspace_;
  std::vector<std::span<std::byte>> slots_;
};

}  // namespace allfold::engine
