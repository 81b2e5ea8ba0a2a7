#pragma once

// The compact stream, for storage: it predicts each value from its neighbours in the array, and has
// zstd code what is left. docs/formats.md has the format. Its streams cannot be combined.

#include "codec/codec.hpp"

namespace allfold::codec {

/// How far back a value's neighbours lie in the row before and in the plane before, or 0.
struct Lags {
  /// Shorter rows are joined, as a value must not depend on one in its own vector.
  static constexpr std::size_t least = 20;
  static constexpr std::size_t most = std::size_t{1} << 21;

  /// For axes from the slowest to the fastest.
  static Lags of(std::span<const std::size_t> shape);

  std::size_t row = 0;
  std::size_t plane = 0;
};

Bytes max_compact_size(Scalar scalar, Count values);

/// `out` must hold `max_compact_size`. No value decodes outside the range of the others.
Bytes encode_compact(const Grid& grid, Lags lags, std::span<const std::byte> values,
                     std::span<std::byte> out, int threads = 1,
                     std::string_view target = kernels::active_target());

/// Throws ErrorCode::io unless `stream` is exactly a stream of as many values as `values` holds.
void decode_compact(const Grid& grid, std::span<const std::byte> stream,
                    std::span<std::byte> values, int threads = 1,
                    std::string_view target = kernels::active_target());

}  // namespace allfold::codec
