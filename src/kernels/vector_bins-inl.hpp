// The functions of binned_sum.hpp on vectors. Highway includes this once for each target.
#if defined(ALLFOLD_VECTOR_BINS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ALLFOLD_VECTOR_BINS_INL
#undef ALLFOLD_VECTOR_BINS_INL
#else
#define ALLFOLD_VECTOR_BINS_INL
#endif

#include <hwy/highway.h>

#include "kernels/binned_sum.hpp"
#include "kernels/vector_memory-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::kernels::HWY_NAMESPACE {

using LimbTag = hn::ScalableTag<std::int64_t>;
using DoubleTag = hn::RebindToFloat<LimbTag>;
using LimbVector = hn::Vec<LimbTag>;
using DoubleVector = hn::Vec<DoubleTag>;
inline constexpr std::size_t limb_lanes = hn::MaxLanes(LimbTag{});

HWY_INLINE LimbVector all(std::int64_t value) { return Set(LimbTag{}, value); }
HWY_INLINE LimbVector as_limbs(DoubleVector value) { return BitCast(LimbTag{}, value); }
HWY_INLINE DoubleVector as_doubles(LimbVector bits) { return BitCast(DoubleTag{}, bits); }
HWY_INLINE auto as_unsigned(LimbVector value) {
  return BitCast(hn::RebindToUnsigned<LimbTag>{}, value);
}

/// One sum in each lane. `top` is 0 if there are two limbs.
struct Bins {
  LimbVector tag;
  LimbVector low;
  LimbVector middle;
  LimbVector top;
};

/// Limbs lie at any alignment, and Highway's unaligned accesses make no use of their type's.
template <std::size_t limbs>
HWY_INLINE Bins load_bins(const std::byte* from) {
  const auto* first = reinterpret_cast<const std::int64_t*>(from);
  Bins bins{all(0), all(0), all(0), all(0)};
  if constexpr (limbs == 3) {
    LoadInterleaved3(LimbTag{}, first, bins.low, bins.middle, bins.top);
  } else {
    LoadInterleaved2(LimbTag{}, first, bins.low, bins.middle);
  }
  bins.tag = And(bins.low, all(binned::tag_mask));
  bins.low = hn::ShiftRight<binned::tag_bits>(bins.low);
  return bins;
}

template <std::size_t limbs>
HWY_INLINE void store_bins(const Bins& bins, std::byte* to) {
  auto* first = reinterpret_cast<std::int64_t*>(to);
  const LimbVector tagged = Or(hn::ShiftLeft<binned::tag_bits>(bins.low), bins.tag);
  if constexpr (limbs == 3) {
    StoreInterleaved3(tagged, bins.middle, bins.top, LimbTag{}, first);
  } else {
    StoreInterleaved2(tagged, bins.middle, LimbTag{}, first);
  }
}

/// `value` within 0 and `highest`. It must fit in 32 bits, as only those have a fast minimum.
HWY_INLINE LimbVector clamp_small(LimbVector value, std::int64_t highest) {
  const hn::Repartition<std::int32_t, LimbTag> d;
  return BitCast(LimbTag{}, Min(Max(BitCast(d, value), Zero(d)), BitCast(d, all(highest))));
}

HWY_INLINE LimbVector multiply_small(LimbVector value, std::uint32_t factor) {
  const hn::Repartition<std::uint32_t, LimbTag> d;
  return BitCast(LimbTag{}, MulEven(BitCast(d, value), Set(d, factor)));
}

/// `bits` holds a `T` in the low end of each lane.
template <class T>
HWY_INLINE Bins encode_bins(LimbVector bits) {
  using Format = FloatFormat<T>;
  using binned::bin_bits;
  constexpr int limbs = binned::limb_count<T>;
  constexpr std::uint32_t reciprocal = (1 << 16) / bin_bits + 1;  // Exact for every position.
  const LimbVector negative = BroadcastSignBit(hn::ShiftLeft<64 - Format::width>(bits));
  const LimbVector size = And(bits, all(Format::magnitude_mask));
  const auto exponent =
      BitCast(LimbTag{}, hn::ShiftRight<Format::fraction_bits>(as_unsigned(size)));
  const LimbVector position = clamp_small(Sub(exponent, all(1)), 1 << Format::exponent_bits);
  const auto significand = as_unsigned(Sub(size, hn::ShiftLeft<Format::fraction_bits>(position)));
  const auto top_bin = hn::ShiftRight<16>(
      as_unsigned(multiply_small(Add(position, all(Format::fraction_bits)), reciprocal)));
  const LimbVector lowest_bin = clamp_small(Sub(BitCast(LimbTag{}, top_bin), all(limbs - 1)), 63);
  const LimbVector shift = Sub(position, multiply_small(lowest_bin, bin_bits));

  std::array<LimbVector, 3> digits{all(0), all(0), all(0)};
#pragma GCC unroll 3
  for (int limb = 0; limb < limbs; ++limb) {
    const LimbVector start = all(std::int64_t{limb} * bin_bits);
    auto moved = significand;
    if (limb < 2) moved = moved << as_unsigned(clamp_small(Sub(shift, start), 63));
    if (limb > 0) moved = moved >> as_unsigned(clamp_small(Sub(start, shift), 63));
    const LimbVector digit = And(BitCast(LimbTag{}, moved), all(binned::digit_mask));
    digits[limb] = Sub(Xor(digit, negative), negative);
  }
  const auto is_negative_zero = Eq(bits, all(static_cast<std::int64_t>(Format::sign)));
  const Bins finite{IfThenZeroElse(is_negative_zero, Add(lowest_bin, all(1))), digits[0], digits[1],
                    digits[2]};
  const auto is_finite = Lt(size, all(Format::infinity));
  if (HWY_LIKELY(AllTrue(LimbTag{}, is_finite))) return finite;
  const auto is_nan = Gt(size, all(Format::infinity));
  return {IfThenElse(is_finite, finite.tag, all(binned::not_finite_tag)),
          IfThenElse(is_finite, finite.low, IfThenElse(is_nan, all(1), AndNot(negative, all(1)))),
          IfThenElse(is_finite, finite.middle, IfThenElse(is_nan, all(1), And(negative, all(1)))),
          IfThenElseZero(is_finite, finite.top)};
}

/// The limbs that are left when the tag rises to `tag`.
HWY_INLINE Bins raised_to(LimbVector tag, const Bins& bins) {
  const LimbVector dropped = Sub(tag, bins.tag);
  const auto none = Eq(dropped, all(0));
  const auto one = Eq(dropped, all(1));
  const LimbVector from_top = IfThenElseZero(Eq(dropped, all(2)), bins.top);
  return {tag, IfThenElse(none, bins.low, IfThenElse(one, bins.middle, from_top)),
          IfThenElse(none, bins.middle, IfThenElseZero(one, bins.top)),
          IfThenElseZero(none, bins.top)};
}

HWY_INLINE Bins add_bins(const Bins& left, const Bins& right) {
  const LimbVector tag = Max(left.tag, right.tag);
  const Bins a = raised_to(tag, left);
  const Bins b = raised_to(tag, right);
  return {tag, Add(a.low, b.low), Add(a.middle, b.middle), Add(a.top, b.top)};
}

HWY_INLINE DoubleVector powers_of_two(LimbVector exponent) {
  return as_doubles(hn::ShiftLeft<52>(Add(exponent, all(1023))));
}

template <binned::Rounding rounding>
HWY_INLINE DoubleVector add_to_odd(DoubleVector high, DoubleVector low) {
  const DoubleVector nearest = Add(high, low);
  const DoubleVector error = Sub(low, Sub(nearest, high));
  LimbVector bits = as_limbs(nearest);
  const LimbVector odd = Or(Add(bits, BroadcastSignBit(Xor(bits, as_limbs(error)))), all(1));
  bits = IfThenElse(RebindMask(LimbTag{}, Eq(error, Zero(DoubleTag{}))), bits, odd);
  if constexpr (rounding == binned::Rounding::odd) {
    const LimbVector beyond = all(binned::beyond_float);
    bits = AndNot(beyond, Or(bits, Add(And(bits, beyond), beyond)));
  }
  return as_doubles(bits);
}

/// The doubles that, converted to `T`, are the results.
template <class T, binned::Rounding rounding>
HWY_INLINE DoubleVector decode_bins(const Bins& bins) {
  using binned::bin_bits;
  const LimbVector mask = all(binned::digit_mask);
  LimbVector middle = Add(bins.middle, hn::ShiftRight<bin_bits>(bins.low));
  LimbVector top = Add(bins.top, hn::ShiftRight<bin_bits>(middle));
  LimbVector low = And(bins.low, mask);
  middle = And(middle, mask);
  LimbVector next_bin = bins.tag;
  if constexpr (binned::limb_count<T> == 3) {
    const auto is_large = Gt(Xor(top, BroadcastSignBit(top)), all(binned::large_limb - 1));
    low = IfThenElse(is_large, Or(middle, IfThenZeroElse(Eq(low, all(0)), all(1))), low);
    middle = IfThenElse(is_large, And(top, mask), middle);
    top = IfThenElse(is_large, hn::ShiftRight<bin_bits>(top), top);
    next_bin = Add(next_bin, IfThenElseZero(is_large, all(1)));
  }
  constexpr int cut = binned::half_bits - bin_bits;
  const DoubleTag d;
  const DoubleVector upper =
      Mul(ConvertTo(d, Or(hn::ShiftLeft<bin_bits - cut>(top), hn::ShiftRight<cut>(middle))),
          Set(d, power_of_two(binned::half_bits)));
  const DoubleVector lower =
      ConvertTo(d, Or(hn::ShiftLeft<bin_bits>(And(middle, all((1 << cut) - 1))), low));
  const LimbVector scale =
      Add(multiply_small(next_bin, bin_bits), all(FloatFormat<T>::lowest_exponent - bin_bits));
  DoubleVector number;
  if constexpr (std::same_as<T, double>) {
    const DoubleVector root = powers_of_two(hn::ShiftRight<1>(scale));
    number = Mul(Mul(Add(upper, lower), root), root);
  } else {
    number = Mul(add_to_odd<rounding>(upper, lower), powers_of_two(scale));
  }
  using Wide = FloatFormat<double>;
  const LimbVector infinity = all(Wide::infinity);
  const LimbVector sign = as_limbs(SignBit(d));
  const LimbVector not_finite =
      IfThenElse(Eq(bins.low, all(0)), Or(infinity, sign),
                 IfThenElse(Eq(bins.middle, all(0)), infinity, all(Wide::canonical_nan)));
  return as_doubles(
      IfThenElse(Eq(bins.tag, all(binned::not_finite_tag)), not_finite,
                 IfThenElse(Eq(bins.tag, all(binned::negative_zero_tag)), sign, as_limbs(number))));
}

}  // namespace allfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
