#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "codec/extremes.hpp"
#include "kernels/simd.hpp"

namespace allfold::codec {

/// Tells the floats that would change some `Extremes`. A float's key is its magnitude's bits as an
/// integer, with its sign. Keys sort as the floats do, in any format.
struct Sieve {
  static constexpr std::size_t block_length = 64;

  /// A value with a key from one to the other changes nothing.
  std::int64_t low = 0;
  std::int64_t high = 0;
  /// The keys of the extremes outside those. A floor or a category recurs in every block.
  std::array<std::int64_t, std::size_t{2} * (Extremes::depth - 1)> known{};
  std::int64_t infinity = 0;
  std::uint64_t fill_bits = 0;
};

/// Gives the first block from `first` on that has a value which the sieve holds back, or `end`.
using Sift = std::size_t (*)(const Sieve& sieve, const std::byte* values, std::size_t first,
                             std::size_t end);

/// For a target that this CPU has.
Sift simd_sift(std::size_t value_size, kernels::SimdTarget target);

}  // namespace allfold::codec
