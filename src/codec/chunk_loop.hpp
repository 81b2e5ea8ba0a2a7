#pragma once

// Runs one step over every chunk of a call, on one thread or several.

#include <array>
#include <span>

#include "codec/chunk_kernels.hpp"
#include "core/function_ref.hpp"

namespace allfold::codec {

struct ChunkTask {
  /// The index of the chunk's first value, and how many it has.
  std::size_t start;
  std::size_t count;
  /// Its chunk of each input stream, with a sound header and `chunk_slack` bytes after it.
  std::array<const std::byte*, 2> inputs;
  /// Room for `largest_chunk_size` and `chunk_slack`, if the call writes a stream.
  std::byte* out;
};

struct ChunkResult {
  Status status = Status::ok;
  std::size_t size = 0;
};

struct ChunkLoop {
  Count values;
  /// At most two.
  std::span<const std::span<const std::byte>> inputs;
  /// Empty if the call writes values.
  std::span<std::byte> out;
  int threads;
};

/// Gives the size of the output stream. Throws for the first chunk that is damaged.
Bytes run_chunks(const ChunkLoop& loop, FunctionRef<ChunkResult(const ChunkTask&)> step);

}  // namespace allfold::codec
