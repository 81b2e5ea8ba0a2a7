#pragma once

#include "cuda/access.hpp"
#include "memory/device/codec_job.hpp"

/// A team of threads works on one chunk, in phases. `Team::each(work)` runs `work(member)` for
/// every member and then waits for all. `Team::scan(values)` turns one value for each member into
/// the sum of those before it, and gives the total. Outside those two, code must only read shared
/// memory.
namespace allfold::cuda {

using codec::count_ones;

/// A member owns 16 neighbouring values, and also one block of 16 differences.
inline constexpr unsigned team_size = codec::max_blocks;
inline constexpr unsigned share = codec::block_length;

/// Three counts of up to 2^20, added up in one scan.
struct Tally {
  ALLFOLD_ANYWHERE static std::uint64_t of(std::uint64_t first, std::uint64_t second,
                                           std::uint64_t third = 0) {
    return first | second << 20 | third << 40;
  }
  ALLFOLD_ANYWHERE static unsigned field(std::uint64_t tally, int index) {
    return tally >> 20 * index & 0xfffff;
  }
};

/// A team's shared memory: one chunk as codes, and room to read or to write it.
struct ChunkCells {
  struct Reading {
    codec::ChunkLayout layout;
    std::uint64_t bases[team_size];  ///< The sum of the differences before each block.
    codec::Status status;
  };

  struct Writing {
    std::uint16_t integer_places[codec::mask_length];
    std::uint16_t repeats[team_size];
    codec::Widths widths;
    std::uint64_t first_exception;
    std::uint64_t mixed[codec::class_count];
    std::uint64_t full[codec::class_count];
  };

  /// An integer, or an exception's bits. A gap after each member's keeps them in different banks.
  [[nodiscard]] ALLFOLD_ANYWHERE std::uint64_t& at(unsigned index) {
    return cells[index + index / share];
  }

  std::uint64_t cells[codec::mask_length + team_size];
  std::uint16_t fills[team_size];
  std::uint16_t exceptions[team_size];
  std::uint64_t tallies[team_size];
  union {
    Reading reading;
    Writing writing;
  };

  template <class T>
  [[nodiscard]] ALLFOLD_ANYWHERE codec::Code<T> code(unsigned index) {
    if ((fills[index / share] >> index % share & 1) != 0) return {codec::Kind::fill, 0, {}};
    if ((exceptions[index / share] >> index % share & 1) == 0)
      return {codec::Kind::integer, static_cast<std::int64_t>(at(index)), {}};
    return {codec::Kind::exception, 0,
            kernels::from_bits<T>(static_cast<typename kernels::FloatFormat<T>::Bits>(at(index)))};
  }

  /// Sets a member's codes to `next(index)`, which may read the old one.
  template <class T, class Next>
  ALLFOLD_ANYWHERE void set_codes(unsigned member, unsigned count, Next next) {
    unsigned fill_bits = 0;
    unsigned exception_bits = 0;
    for (unsigned index = member * share; index < (member + 1) * share && index < count; ++index) {
      const codec::Code<T> made = next(index);
      const bool is_exception = made.kind == codec::Kind::exception;
      fill_bits |= unsigned{made.kind == codec::Kind::fill} << index % share;
      exception_bits |= unsigned{is_exception} << index % share;
      at(index) = is_exception ? kernels::bits_of(made.exception)
                               : static_cast<std::uint64_t>(made.integer);
    }
    fills[member] = static_cast<std::uint16_t>(fill_bits);
    exceptions[member] = static_cast<std::uint16_t>(exception_bits);
  }
};

/// A member's bits of the first `count` values.
ALLFOLD_ANYWHERE unsigned present_bits(unsigned member, unsigned count) {
  return static_cast<unsigned>(codec::present_bits(count, member / 4) >> member % 4 * share &
                               0xffff);
}

}  // namespace allfold::cuda
