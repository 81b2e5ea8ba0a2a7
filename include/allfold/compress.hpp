#pragma once

// Error-bounded compression of arrays in memory. None of this needs MPI. No buffer needs alignment,
// and an output may not overlap an input.

#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>

#include "allfold/element.hpp"
#include "allfold/error.hpp"
#include "allfold/export.hpp"

namespace allfold {

template <class T>
concept Compressible = !element_of<std::remove_const_t<T>>.is_pair() &&
                       element_of<std::remove_const_t<T>>.value >= Scalar::float16 &&
                       element_of<std::remove_const_t<T>>.value <= Scalar::float64;

/// Exactly one of the two bounds must be given. A bound of 0 is lossless.
struct CompressOptions {
  /// No value comes back further than this from what it was.
  std::optional<double> error_bound;
  /// The same, as a fraction of the range of the values that are finite and not `fill`. Outliers
  /// that look like unnamed fill values are left out of the range, which tightens the bound.
  std::optional<double> relative_bound;
  /// A value that marks missing data. It comes back exactly, and stays itself in a sum. No other
  /// value comes back as it.
  std::optional<double> fill;
  /// How many buffers `add_compressed` may sum. The bound then holds for their sum.
  int operands = 1;
  int threads = 1;
  /// Without it, an altered buffer is still safe to read, but may give wrong values.
  bool checksum = true;
  /// For storage: smaller, but slower, and it cannot be summed. Values stay within their own range.
  bool compact = false;
  /// For `compact`: the lengths of the array's axes, from the slowest to the fastest. It may be
  /// empty.
  std::span<const std::size_t> shape;
};

/// What a compressed buffer says about itself.
struct CompressedInfo {
  Scalar type = Scalar::none;
  std::size_t count = 0;  ///< Of values.
  std::size_t size = 0;   ///< Of the buffer, in bytes.
  double error_bound = 0;
  std::optional<double> fill;
  int operands = 1;
  int summed = 1;  ///< How many of the operands this buffer is the sum of.
  bool has_checksum = true;
  bool is_compact = false;
};

/// The room that `compress` needs: the raw size times 1.01, plus 64 bytes.
ALLFOLD_API std::size_t max_compressed_size(std::size_t count, Scalar type);

/// Gives the number of bytes of `out` that hold the result. The others are scratch.
ALLFOLD_API std::size_t compress(const void* values, std::size_t count, Scalar type,
                                 std::span<std::byte> out, const CompressOptions& options);

/// Checks the header, and that the buffer is as long as that says. Bytes past that are ignored.
ALLFOLD_API CompressedInfo inspect(std::span<const std::byte> compressed);

/// `count` and `type` must be the buffer's.
ALLFOLD_API void decompress(std::span<const std::byte> compressed, void* values, std::size_t count,
                            Scalar type, int threads = 1);

/// The room that `add_compressed` needs for any sum that has this buffer in it.
ALLFOLD_API std::size_t max_sum_size(const CompressedInfo& operand);

/// Sums two buffers of the same type, count, bound, fill value and number of operands, without
/// going back to floats. Gives the number of bytes of `out` that hold the result.
ALLFOLD_API std::size_t add_compressed(std::span<const std::byte> left,
                                       std::span<const std::byte> right, std::span<std::byte> out,
                                       int threads = 1);

template <Compressible T>
std::size_t max_compressed_size(std::size_t count) {
  return max_compressed_size(count, element_of<std::remove_const_t<T>>.value);
}

template <Compressible T, std::size_t N>
std::size_t compress(std::span<T, N> values, std::span<std::byte> out,
                     const CompressOptions& options) {
  return compress(values.data(), values.size(), element_of<std::remove_const_t<T>>.value, out,
                  options);
}

template <Compressible T, std::size_t N>
void decompress(std::span<const std::byte> compressed, std::span<T, N> values, int threads = 1) {
  decompress(compressed, values.data(), values.size(), element_of<T>.value, threads);
}

}  // namespace allfold
