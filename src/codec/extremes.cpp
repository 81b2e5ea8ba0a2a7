#include <algorithm>
#include <cmath>

#include "codec/chunk_kernels.hpp"
#include "codec/grid.hpp"
#include "codec/sieve.hpp"

namespace allfold::codec {
namespace {

template <class T>
Sieve sieve_for(const Extremes& found, const Quantiser& quantiser) {
  using Format = kernels::FloatFormat<T>;
  const auto key_of = [](double number) {
    const auto magnitude = static_cast<std::int64_t>(bits_of(round_to<T>(std::abs(number))));
    return number < 0 ? -magnitude : magnitude;
  };
  constexpr int inner = Extremes::depth - 1;
  Sieve sieve{.low = key_of(found.lowest[inner]),
              .high = key_of(found.highest[inner]),
              .infinity = Format::infinity,
              .fill_bits = quantiser.has_fill ? quantiser.fill_bits : Format::infinity};
  std::transform(found.lowest, found.lowest + inner, sieve.known.begin(), key_of);
  std::transform(found.highest, found.highest + inner, sieve.known.begin() + inner, key_of);
  return sieve;
}

/// With SIMD, it looks closely only at those blocks of values that change the extremes.
template <class T>
Extremes extremes_in(const Quantiser& quantiser, const std::byte* values, std::size_t count,
                     std::optional<kernels::SimdTarget> target) {
  Extremes found;
  const auto take = [&](std::size_t first, std::size_t end, std::size_t stride) {
    for (std::size_t at = first; at < end; at += stride) {
      const T value = read_at<T>(values, at);
      if (!quantiser.has_fill || bits_of(value) != quantiser.fill_bits) found.add(to_real(value));
    }
  };
  constexpr std::size_t length = Sieve::block_length;
  // Without the end and a sample to start from, every block of a slope would have new extremes.
  const std::size_t blocks = target && count > length ? count / length - 1 : 0;
  take(blocks * length, count, 1);
  if (blocks == 0) return found;
  take(0, count, 16 * length + 1);

  const Sift sift = simd_sift(sizeof(T), *target);
  for (std::size_t block = 0;
       (block = sift(sieve_for<T>(found, quantiser), values, block, blocks)) < blocks; ++block) {
    take(block * length, (block + 1) * length, 1);
  }
  return found;
}

}  // namespace

Extremes find_extremes(Scalar scalar, std::span<const std::byte> values, std::optional<double> fill,
                       std::string_view target) {
  const Quantiser quantiser = quantiser_of({scalar, 0, fill});
  const std::size_t count = count_values(scalar, values).value();
  return with_float(scalar, [&]<class T>(T) {
    return extremes_in<T>(quantiser, values.data(), count, kernels::simd_target_named(target));
  });
}

}  // namespace allfold::codec
