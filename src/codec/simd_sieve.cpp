#include <limits>

#include "codec/sieve.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/simd_sieve.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::codec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Key>
std::size_t sift(const Sieve& sieve, const std::byte* values, std::size_t first, std::size_t end) {
  const hn::ScalableTag<Key> d;
  const hn::Repartition<std::uint8_t, decltype(d)> bytes;
  const auto all = [&](auto integer) HWY_ATTR { return Set(d, static_cast<Key>(integer)); };
  for (std::size_t block = first; block < end; ++block) {
    const auto* start =
        reinterpret_cast<const std::uint8_t*>(values) + block * Sieve::block_length * sizeof(Key);
    auto held = FirstN(d, 0);
    for (std::size_t at = 0; at < Sieve::block_length; at += Lanes(d)) {
      const auto bits = BitCast(d, LoadU(bytes, start + at * sizeof(Key)));
      const auto magnitude = And(bits, all(std::numeric_limits<Key>::max()));
      const auto key = IfThenElse(Lt(bits, Zero(d)), Neg(magnitude), magnitude);
      const auto is_outside = Or(Lt(key, all(sieve.low)), Gt(key, all(sieve.high)));
      auto is_known = Eq(bits, all(sieve.fill_bits));
      for (const std::int64_t known : sieve.known) is_known = Or(is_known, Eq(key, all(known)));
      held = Or(held, AndNot(is_known, And(is_outside, Lt(magnitude, all(sieve.infinity)))));
    }
    if (!AllFalse(d, held)) return block;
  }
  return end;
}

Sift sift_for(std::size_t value_size) {
  if (value_size == 2) return sift<std::int16_t>;
  return value_size == 4 ? sift<std::int32_t> : sift<std::int64_t>;
}

}  // namespace
}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
allfold::codec::Sift allfold::codec::simd_sift(std::size_t value_size, kernels::SimdTarget target) {
  return ALLFOLD_FOR_TARGET_AS(Sift(std::size_t), target, sift_for)(value_size);
}
#endif
