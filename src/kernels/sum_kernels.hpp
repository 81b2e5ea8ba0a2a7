#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "allfold/element.hpp"

namespace allfold::kernels {

/// Converts `count` numbers between two arrays, at any alignment, that do not overlap.
using ConvertKernel = void (*)(const std::byte* from, std::byte* to, std::size_t count);

/// Arrays of equal length, at any alignment.
using Operands = std::span<const std::byte* const>;
inline constexpr int most_operands_at_once = 1024;

/// Sets `out`, which may be one of the operands, to their sum.
using AddAllKernel = void (*)(Operands operands, std::byte* out, std::size_t count);

/// What one pass of an exact sum took from a block of doubles. See `ExactSum`.
struct Peeled {
  static constexpr int level_bits = 50;
  static constexpr std::size_t max_count = 1024;

  std::int64_t high;  ///< In units of 2^exponent.
  std::int64_t low;   ///< In units of 2^(exponent - level_bits).
  bool leaves_nothing;
};

/// One target's kernels for the sums that round only once.
struct SumKernels {
  /// An `ArrayKernel`.
  using Add = void (*)(const std::byte*, const std::byte*, std::byte*, std::size_t);

  struct ForType {
    Add add_pair;
    ConvertKernel to_bins;
    Add add_bins;
    ConvertKernel from_bins;
    ConvertKernel widen;   ///< From 16 bits to float32, or from float32 to float64.
    ConvertKernel narrow;  ///< From float32 to 16 bits.
    AddAllKernel add_all;  ///< For float32 and float64: the bits that the bins give.
  };

  /// For float16, bfloat16, float32 or float64.
  [[nodiscard]] ForType& of(Scalar real) { return types[row_of(real)]; }
  [[nodiscard]] const ForType& of(Scalar real) const { return types[row_of(real)]; }

  static constexpr std::size_t row_of(Scalar real) {
    return static_cast<std::size_t>(real) - static_cast<std::size_t>(Scalar::float16);
  }

  std::array<ForType, 4> types;

  /// The highest of the values' bits without their signs.
  std::uint64_t (*largest_magnitude)(const double* values, std::size_t count);
  /// Takes two levels of digits off values below 2^(exponent + level_bits). `rest` may be `values`.
  Peeled (*peel)(const double* values, double* rest, std::size_t count, int exponent);
};

}  // namespace allfold::kernels
