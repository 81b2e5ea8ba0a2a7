#pragma once

// Little-endian numbers, and blocks of signed integers packed to one width.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

/// Marks code that runs on the CPU and in a GPU kernel, and cannot be constexpr.
#ifdef __CUDACC__
#define ALLFOLD_PORTABLE __host__ __device__ inline
#else
#define ALLFOLD_PORTABLE inline
#endif

#include "core/divide.hpp"

namespace allfold::codec {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::size_t block_length = 16;

template <class T>
ALLFOLD_PORTABLE T read_at(const std::byte* from, std::size_t index = 0) {
  T value;
  memcpy(&value, from + index * sizeof value, sizeof value);
  return value;
}

template <class T>
ALLFOLD_PORTABLE void write_at(T value, std::byte* to, std::size_t index = 0) {
  memcpy(to + index * sizeof value, &value, sizeof value);
}

inline unsigned count_ones(std::uint64_t bits) { return std::popcount(bits); }
inline unsigned lowest_one(std::uint64_t bits) { return std::countr_zero(bits); }

ALLFOLD_PORTABLE unsigned bits_needed(std::uint64_t bits) {
#ifdef __CUDA_ARCH__  // There nvcc drops the built-in behind <bit>'s function without a word.
  return 64 - __clzll(bits);
#else
  return static_cast<unsigned>(std::bit_width(bits));
#endif
}

/// For a count from 0 to 64.
constexpr std::uint64_t low_bits(std::size_t count) {
  return count == 0 ? 0 : ~std::uint64_t{0} >> (64 - count);
}

constexpr std::size_t block_size(unsigned width) { return block_length / 8 * width; }

/// The fewest bits that hold each of a block's integers in two's complement; 0 if all are 0.
ALLFOLD_PORTABLE unsigned block_width(const std::int64_t* block) {
  std::uint64_t zigzags = 0;
  for (std::size_t at = 0; at < block_length; ++at) {
    zigzags |= static_cast<std::uint64_t>(block[at] << 1 ^ block[at] >> 63);
  }
  return bits_needed(zigzags);
}

template <class Integer>
void pack_block(const Integer* block, unsigned width, std::byte* to) {
  std::uint64_t word = 0;
  unsigned used = 0;
  for (std::size_t at = 0; at < block_length; ++at) {
    const std::uint64_t field = static_cast<std::uint64_t>(block[at]) & low_bits(width);
    word |= field << used;
    used += width;
    if (used < 64) continue;
    write_at(word, to);
    to += sizeof word;
    used -= 64;
    word = used == 0 ? 0 : field >> (width - used);
  }
  for (unsigned at = 0; at < used / 8; ++at) to[at] = static_cast<std::byte>(word >> 8 * at);
}

/// Integer `index` of a block. It reads only the bytes that hold that integer.
constexpr std::int64_t unpack_one(const std::byte* block, unsigned width, unsigned index) {
  if (width == 0) return 0;
  const std::byte* from = block + index * width / 8;
  const unsigned skipped = index * width % 8;
  std::uint64_t field = static_cast<std::uint64_t>(*from) >> skipped;
  for (unsigned have = 8 - skipped; have < width; have += 8) {
    field |= static_cast<std::uint64_t>(*++from) << have;
  }
  return static_cast<std::int64_t>(field << (64 - width)) >> (64 - width);
}

}  // namespace allfold::codec
