#pragma once

#include <array>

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
};

/// What the kernels of a job tell each other and the host. It starts as zeros.
struct CodecReport {
  enum class Refusal : std::uint8_t { none, checksum, chunks };

  std::uint64_t size;                      ///< Of the stream that was written.
  std::array<std::uint64_t, 3> checksums;  ///< Of the operands, and of that stream.
  std::uint32_t started_chunks;
  /// These are set before anything is written, and then nothing is.
  std::array<Refusal, 2> refusals;
  bool has_a_bad_chunk;
  bool lacks_room;
};

/// A header that the device completes, and puts before the stream that it has written.
struct Seal {
  static constexpr std::size_t size = 48;
  static constexpr std::size_t size_bytes = 6;
  /// The header ends with the stream's checksum, and its own.
  static constexpr std::size_t checksums_at = size - 8;

  std::array<std::byte, size> header;
  std::uint32_t size_at;  ///< Of the stream with this header.
  bool has_checksum;
};

/// A checksum is the sum of XXH3 over blocks of this size, each seeded with its number.
inline constexpr std::size_t hashed_block_size = std::size_t{1} << 16;
using HashSecret = std::array<std::uint64_t, 24>;

/// One call of the codec, as plain data. It takes several launches, and no wait between them.
struct CodecJob {
  enum class Work : std::uint8_t { write, decode, find_extremes };

  struct Operand {
    const std::byte* data;
    std::uint64_t size;
    std::uint64_t* starts;  ///< Room for that of each chunk. Null if the data are plain values.
    ChunkRun* runs;
    std::uint64_t run_size;
    bool has_checksum;
    std::uint32_t checksum;

    [[nodiscard]] constexpr std::uint64_t run_count() const {
      return starts != nullptr ? divide_up(size, run_size) : 0;
    }
  };

  static constexpr unsigned extremes_parts = 512;

  Work work;
  Scalar scalar;
  BuiltinOp op;  ///< no_op if there is one operand.
  bool is_sealed;
  codec::Quantiser quantiser;
  std::uint64_t count;
  std::array<Operand, 2> operands;
  std::byte* out;  ///< For `find_extremes`, room for those of `extremes_parts`.
  std::uint64_t room;
  CodecReport* report;
  std::uint64_t* ends;  ///< Zeros, one for each chunk that is written.
  Seal seal;
  HashSecret secret;

  [[nodiscard]] constexpr unsigned operand_count() const { return op == no_op ? 1 : 2; }
  [[nodiscard]] constexpr std::uint64_t chunks() const {
    return divide_up(count, codec::mask_length);
  }
  [[nodiscard]] constexpr unsigned length_of(std::uint64_t chunk) const {
    const std::uint64_t left = count - chunk * codec::mask_length;
    return static_cast<unsigned>(left < codec::mask_length ? left : codec::mask_length);
  }
};

}  // namespace allfold::memory
