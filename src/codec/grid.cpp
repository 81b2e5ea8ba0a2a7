#include "codec/grid.hpp"

#include <cmath>

#include "codec/chunk_kernels.hpp"
#include "core/scalar_table.hpp"
#include "kernels/beside.hpp"

namespace allfold::codec {
namespace {

/// The size of a stream whose chunks of `count` values take `chunk_size(count)` bytes.
template <class ChunkSize>
Bytes size_of_chunks(Count values, const ChunkSize& chunk_size) {
  const std::size_t rest = values.value() % chunk_length;
  return Count{values.value() / chunk_length} * Bytes{chunk_size(chunk_length)} +
         Bytes{rest == 0 ? 0 : chunk_size(rest)};
}

/// Decoding is monotonic, so the integers that give `fill` are one run around `fill / step`.
template <class T>
void find_integers_at(double fill, int operands, Quantiser& quantiser) {
  const std::int64_t limit = std::int64_t{1} << (quantiser.integer_bits + ceil_log2(operands));
  const auto is_at_fill = [&](std::int64_t integer) {
    return std::abs(integer) <= limit && to_real(dequantise<T>(quantiser, integer)) == fill;
  };
  const auto end_of_run = [&](std::int64_t inside, std::int64_t stride) {
    for (; is_at_fill(inside + stride); stride *= 2) inside += stride;
    while ((stride /= 2) != 0) inside += is_at_fill(inside + stride) ? stride : 0;
    return inside;
  };
  const auto most = static_cast<long double>(limit);
  const long double steps =
      std::clamp(static_cast<long double>(fill) / quantiser.step, -most, most);
  const auto truncated = static_cast<std::int64_t>(steps);
  for (const std::int64_t integer : {truncated, truncated + (fill < 0 ? -1 : 1)}) {
    if (!is_at_fill(integer)) continue;
    quantiser.first_at_fill = end_of_run(integer, -1);
    quantiser.last_at_fill = end_of_run(integer, 1);
    return;
  }
}

template <class T>
void set_fill(T fill, int operands, Quantiser& quantiser) {
  quantiser.has_fill = true;
  quantiser.fill_bits = bits_of(fill);
  if (!std::isfinite(to_real(fill))) return;
  quantiser.sums_avoid_fill = operands > 1;
  quantiser.beside_fill_bits = bits_of(kernels::beside(fill));
  if (quantiser.step != 0) find_integers_at<T>(to_real(fill), operands, quantiser);
}

}  // namespace

void validate(const Grid& grid) {
  if (grid.scalar < Scalar::float16 || grid.scalar > Scalar::float64) {
    fail(ErrorCode::invalid_type,
         "compression takes float16, bfloat16, float32 or float64, but the type is {}",
         traits_of(grid.scalar).name);
  }
  if (!std::isfinite(grid.bound) || grid.bound < 0) {
    fail(ErrorCode::invalid_argument, "the error bound is {}, but must be finite and not negative",
         grid.bound);
  }
  if (grid.operands < 1) {
    fail(ErrorCode::invalid_argument, "a sum has {} operands, but needs at least 1", grid.operands);
  }
  if (!grid.fill || !std::isfinite(*grid.fill)) return;
  const auto fits = [&]<class T>(T) { return std::isfinite(to_real(round_to<T>(*grid.fill))); };
  if (!with_float(grid.scalar, fits)) {
    fail(ErrorCode::invalid_argument, "the fill value is {}, outside the range of {}", *grid.fill,
         traits_of(grid.scalar).name);
  }
}

Quantiser quantiser_of(const Grid& grid) {
  validate(grid);
  return with_float(grid.scalar, [&]<class T>(T) {
    Quantiser quantiser = make_quantiser<T>(grid.bound, grid.operands);
    if (grid.fill) set_fill(round_to<T>(*grid.fill), grid.operands, quantiser);
    return quantiser;
  });
}

Count count_values(Scalar scalar, std::span<const std::byte> bytes) {
  const ScalarTraits& traits = traits_of(scalar);
  if (bytes.size() % traits.size != 0) {
    fail(ErrorCode::invalid_count, "{} bytes are not a whole number of {} values", bytes.size(),
         traits.name);
  }
  return Count{bytes.size() / traits.size};
}

Bytes max_stream_size(const Grid& grid, Count values) {
  validate(grid);
  const std::size_t value_size = traits_of(grid.scalar).size;
  return size_of_chunks(values,
                        [&](std::size_t count) { return raw_chunk_size(count, value_size); });
}

Bytes max_sum_size(const Grid& grid, Count values) {
  const Quantiser quantiser = quantiser_of(grid);
  const std::size_t value_bits = 8 * traits_of(grid.scalar).size;
  // A difference of two sums has one bit more than a sum, one for its sign, and one as the limit
  // itself may occur.
  const std::size_t width =
      quantiser.step == 0 ? 0 : quantiser.integer_bits + ceil_log2(grid.operands) + 3;
  const std::size_t masks = grid.fill ? class_count : class_count - 1;
  return size_of_chunks(values, [&](std::size_t count) {
    return padded(header_size + masks * (mask_summary_size + 8 * divide_up(count, 64)) +
                  integer_header_size + divide_up(count, block_length) +
                  divide_up(count * std::max(width, value_bits) + (block_length - 1) * width, 8));
  });
}

}  // namespace allfold::codec
