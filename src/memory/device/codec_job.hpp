#pragma once

#include "allfold/element.hpp"
#include "codec/chunk_layout.hpp"
#include "codec/extremes.hpp"
#include "codec/quantiser.hpp"

namespace allfold::memory {

/// What a search found in one stretch of a stream: the chunks that start there.
struct ChunkRun {
  std::uint64_t begin;
  std::uint64_t end;
  std::uint64_t chunks;
  std::uint64_t chunks_before;  ///< Set by the host, before the chunks are listed.
};

struct ChunkOutcome {
  std::uint64_t place;  ///< The size that `measure` found; for `write`, where the chunk goes.
  codec::Status status;
};

/// One launch of the codec, as plain data. The tables are in pinned memory.
struct CodecJob {
  enum class Work : std::uint8_t {
    find_chunks,  ///< Fills `runs` for the first operand. It may guess wrong, but for the first
                  ///< run.
    list_chunks,  ///< Fills that operand's `starts`, from runs that the host has checked.
    measure,      ///< Gives the size of each chunk of the result.
    write,
    decode,
    find_extremes,
  };

  struct Operand {
    const std::byte* data;
    std::uint64_t size;
    std::uint64_t* starts;  ///< Of each chunk. Null if the data are plain values.
  };

  Work work;
  Scalar scalar;
  BuiltinOp op;  ///< no_op if there is one operand.
  codec::Quantiser quantiser;
  std::uint64_t count;
  Operand operands[2];
  std::byte* out;
  ChunkOutcome* outcomes;
  codec::Extremes* extremes;  ///< Of each chunk. They share their memory with `runs` and `starts`.
  ChunkRun* runs;
  std::uint64_t run_size;

  [[nodiscard]] constexpr std::uint64_t chunks() const {
    return divide_up(count, codec::mask_length);
  }
  [[nodiscard]] constexpr std::uint64_t run_count() const {
    return divide_up(operands[0].size, run_size);
  }
  [[nodiscard]] constexpr std::size_t length_of(std::uint64_t chunk) const {
    const std::uint64_t left = count - chunk * codec::mask_length;
    return left < codec::mask_length ? left : codec::mask_length;
  }
};

}  // namespace allfold::memory
