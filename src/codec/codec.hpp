#pragma once

// Error-bounded compression of floating-point arrays. docs/formats.md has the format.
// The bytes depend on neither the SIMD target nor `threads`. No buffer needs alignment, and
// no output may overlap an input. An output's bytes past the returned size are scratch, and so
// is all of it after a damaged stream. A call needs up to 400 KiB of stack.

#include <cstddef>
#include <optional>
#include <span>

#include "allfold/element.hpp"
#include "allfold/op.hpp"
#include "codec/extremes.hpp"
#include "core/sizes.hpp"
#include "kernels/target.hpp"

namespace allfold::codec {

/// In values. A stream is its chunks one after another, each independent and self-delimiting, so
/// streams of whole chunks concatenate.
inline constexpr std::size_t chunk_length = 4096;
inline constexpr int stream_version = 1;

/// What the writer and the readers of a stream must agree on.
struct Grid {
  Scalar scalar;
  /// End to end, for a sum of `operands` streams. 0 is lossless.
  double bound;
  /// Rounded to `scalar`. It stays itself in a sum, a minimum or a maximum, and nothing else
  /// becomes it.
  std::optional<double> fill;
  /// A minimum or a maximum of any number of streams keeps the bound with 1 here.
  int operands = 1;
};

/// Throws an error that names what is wrong with `grid`. Every function below does this first.
void validate(const Grid& grid);

/// Of what `encode` gives.
Bytes max_stream_size(const Grid& grid, Count values);
/// Of what `combine` gives, for a sum of up to `operands` streams or any minimum or maximum.
Bytes max_sum_size(const Grid& grid, Count values);

/// `out` must hold `max_stream_size`.
Bytes encode(const Grid& grid, std::span<const std::byte> values, std::span<std::byte> out,
             int threads = 1);

/// Throws ErrorCode::io unless `stream` is exactly a stream of as many values as `values` holds.
void decode(const Grid& grid, std::span<const std::byte> stream, std::span<std::byte> values,
            int threads = 1);

/// `op` is sum, min or max. `out` must hold `max_sum_size`.
Bytes combine(const Grid& grid, BuiltinOp op, Count values, std::span<const std::byte> left,
              std::span<const std::byte> right, std::span<std::byte> out, int threads = 1);

/// The bytes of `encode` and then `combine`, in one pass.
Bytes combine_with_values(const Grid& grid, BuiltinOp op, std::span<const std::byte> stream,
                          std::span<const std::byte> values, std::span<std::byte> out,
                          int threads = 1);

/// The bits of `combine` and then `decode`, in one pass.
void decode_combined(const Grid& grid, BuiltinOp op, std::span<const std::byte> left,
                     std::span<const std::byte> right, std::span<std::byte> values,
                     int threads = 1);

/// Of the values that are finite and not `fill`.
Extremes find_extremes(Scalar scalar, std::span<const std::byte> values, std::optional<double> fill,
                       std::string_view target = kernels::active_target());

}  // namespace allfold::codec
