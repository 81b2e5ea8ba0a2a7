#pragma once

#include <vector>

#include "codec/coder.hpp"
#include "support/random_layout.hpp"

namespace allfold::testing {

using ByteVector = std::vector<std::byte>;

inline constexpr std::array real_scalars{Scalar::float16, Scalar::bfloat16, Scalar::float32,
                                         Scalar::float64};

/// Rounds each number to `scalar`.
ByteVector store_as(Scalar scalar, const std::vector<double>& numbers);
std::vector<double> load_as(Scalar scalar, const ByteVector& values);

/// A grid with a bound from anywhere in the type's range, or 0.
codec::Grid random_grid(Random& random, Scalar scalar);

/// Walks of any roughness at any distance from 0, values on the edges of `grid`'s cells, masks of
/// its fill value or of another, and arbitrary bits.
ByteVector random_field(Random& random, const codec::Grid& grid, std::size_t count);

/// The codec's calls, with each buffer of exactly its stated size against a guard page.
struct GuardedCoder {
  codec::Grid grid;
  std::string_view target = "auto";
  int threads = 1;

  [[nodiscard]] ByteVector encode(const ByteVector& values) const;
  [[nodiscard]] ByteVector decode(const ByteVector& stream, std::size_t count) const;
  [[nodiscard]] ByteVector combine(BuiltinOp op, const ByteVector& left, const ByteVector& right,
                                   std::size_t count) const;
  [[nodiscard]] ByteVector combine_with_values(BuiltinOp op, const ByteVector& stream,
                                               const ByteVector& values) const;
  [[nodiscard]] ByteVector decode_combined(BuiltinOp op, const ByteVector& left,
                                           const ByteVector& right, std::size_t count) const;
};

}  // namespace allfold::testing
