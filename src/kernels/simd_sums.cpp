#include "kernels/reference_sums.hpp"
#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/vector_bins-inl.hpp"
#include "kernels/vector_ops-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::kernels::HWY_NAMESPACE {
namespace {

using binned::Rounding;
using FloatTag = hn::ScalableTag<float>;
using WordTag = hn::RebindToUnsigned<FloatTag>;
using HalfWordTag = hn::Rebind<std::uint16_t, FloatTag>;
constexpr std::size_t float_lanes = hn::MaxLanes(FloatTag{});

template <class T>
using LimbsOf = binned::Limbs<binned::limb_count<T>>;

template <class T>
void add_pairs(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count) {
  using Format = FloatFormat<T>;
  using Signed = std::make_signed_t<typename Format::Bits>;
  const hn::ScalableTag<std::uint8_t> bytes;
  const hn::ScalableTag<Signed> d;
  const std::size_t size = count * sizeof(T);
  std::size_t at = 0;
  for (; at + Lanes(bytes) <= size; at += Lanes(bytes)) {
    const auto bits =
        BitCast(d, apply<sum, T>(load_vector(bytes, left + at), load_vector(bytes, right + at)));
    const auto is_nan = Gt(And(bits, Set(d, Format::magnitude_mask)), Set(d, Format::infinity));
    store_vector(IfThenElse(is_nan, Set(d, Format::canonical_nan), bits), out + at);
  }
  add_each<T, binned::add_pair<T>>(left + at, right + at, out + at, (size - at) / sizeof(T));
}

/// One `T` for each limb lane, as its bits.
template <class T>
using BitsTag = hn::Rebind<std::make_signed_t<typename FloatFormat<T>::Bits>, LimbTag>;

template <class T>
HWY_INLINE Bins load_as_bins(const std::byte* from) {
  if constexpr (std::same_as<T, double>) {
    return encode_bins<T>(load_vector(LimbTag{}, from));
  } else {
    const auto bits = PromoteTo(hn::RebindToUnsigned<LimbTag>{},
                                load_vector(hn::Rebind<std::uint32_t, LimbTag>{}, from));
    return encode_bins<T>(BitCast(LimbTag{}, bits));
  }
}

template <class T>
HWY_INLINE void store_as(DoubleVector results, std::byte* to) {
  if constexpr (std::same_as<T, double>) {
    store_vector(results, to);
  } else {
    store_vector(DemoteTo(hn::Rebind<float, LimbTag>{}, results), to);
  }
}

template <class T>
void to_bins(const std::byte* from, std::byte* to, std::size_t count) {
  for (; count >= limb_lanes; count -= limb_lanes) {
    store_bins<binned::limb_count<T>>(load_as_bins<T>(from), to);
    from += limb_lanes * sizeof(T);
    to += limb_lanes * sizeof(LimbsOf<T>);
  }
  convert_each<T, binned::encode<T>>(from, to, count);
}

template <std::size_t limbs>
void add_bin_arrays(const std::byte* left, const std::byte* right, std::byte* out,
                    std::size_t count) {
  using Limbs = binned::Limbs<limbs>;
  std::size_t at = 0;
  for (; count >= limb_lanes; count -= limb_lanes, at += limb_lanes * sizeof(Limbs)) {
    store_bins<limbs>(add_bins(load_bins<limbs>(left + at), load_bins<limbs>(right + at)),
                      out + at);
  }
  add_each<Limbs, binned::add<limbs>>(left + at, right + at, out + at, count);
}

template <class T, Rounding rounding = Rounding::nearest>
void from_bins(const std::byte* from, std::byte* to, std::size_t count) {
  for (; count >= limb_lanes; count -= limb_lanes) {
    store_as<T>(decode_bins<T, rounding>(load_bins<binned::limb_count<T>>(from)), to);
    from += limb_lanes * sizeof(LimbsOf<T>);
    to += limb_lanes * sizeof(T);
  }
  convert_each<LimbsOf<T>, binned::decode<T, rounding>>(from, to, count);
}

/// Doubles hold the exact sum of floats that lie near each other.
HWY_INLINE DoubleVector add_near(Operands operands, std::size_t at,
                                 hn::Vec<BitsTag<float>> /*largest*/) {
  DoubleVector total = SignBit(DoubleTag{});
  for (const std::byte* operand : operands)
    total =
        Add(total, PromoteTo(DoubleTag{}, load_vector(hn::Rebind<float, LimbTag>{}, operand + at)));
  return total;
}

/// Doubles are cut 40 places below the largest, and both parts then add exactly.
HWY_INLINE DoubleVector add_near(Operands operands, std::size_t at, LimbVector largest) {
  const DoubleTag d;
  const DoubleVector offset =
      Mul(as_doubles(And(largest, all(FloatFormat<double>::infinity))), Set(d, 0x1.8p12));
  DoubleVector high = Zero(d);
  DoubleVector low = Zero(d);
  DoubleVector common_sign = SignBit(d);  // For a sum of -0s.
  for (const std::byte* operand : operands) {
    const DoubleVector value = load_vector(d, operand + at);
    const DoubleVector upper = Sub(Add(value, offset), offset);
    high = Add(high, upper);
    low = Add(low, Sub(value, upper));
    common_sign = And(common_sign, value);
  }
  return Or(Add(high, low), common_sign);
}

/// The bins lose nothing of operands that lie near each other, so any exact sum has their bits.
template <class T>
void add_all(Operands operands, std::byte* out, std::size_t count) {
  using Format = FloatFormat<T>;
  using Bits = hn::TFromD<BitsTag<T>>;
  constexpr Bits place = Bits{1} << Format::fraction_bits;
  constexpr Bits lossless = (binned::limb_count<T> - 1) * binned::bin_bits - Format::fraction_bits;
  constexpr Bits margin =
      (std::same_as<T, double> ? 100 : 1) * place;  // From both ends of the range.
  const BitsTag<T> d;
  const auto magnitude = Set(d, Format::magnitude_mask);
  const std::size_t whole = count / limb_lanes * limb_lanes;
  for (std::size_t at = 0; at < whole * sizeof(T); at += limb_lanes * sizeof(T)) {
    auto largest = Zero(d);
    auto below_least = magnitude;  // Zeros wrap round, and so do not count.
    for (const std::byte* operand : operands) {
      const auto size = And(load_vector(d, operand + at), magnitude);
      largest = Max(largest, size);
      below_least = Min(below_least, And(Sub(size, Set(d, 1)), magnitude));
    }
    const auto floor = Max(Sub(largest, Set(d, lossless * place)), Set(d, margin));
    if (HWY_LIKELY(AllFalse(
            d, Or(Lt(below_least, floor), Gt(largest, Set(d, Format::infinity - margin)))))) {
      store_as<T>(add_near(operands, at, largest), out + at);
      continue;
    }
    Bins total = load_as_bins<T>(operands[0] + at);
    for (const std::byte* operand : operands.subspan(1))
      total = add_bins(total, load_as_bins<T>(operand + at));
    store_as<T>(decode_bins<T, Rounding::nearest>(total), out + at);
  }
  add_all_from<T>(whole, operands, out, count);
}

template <Float16Bit T>
void widen_halves(const std::byte* from, std::byte* to, std::size_t count) {
  for (; count >= float_lanes; count -= float_lanes) {
    const auto bits = PromoteTo(WordTag{}, load_vector(HalfWordTag{}, from));
    store_vector(widen_upper<T>(hn::ShiftLeft<16>(bits)), to);
    from += float_lanes * sizeof(T);
    to += float_lanes * sizeof(float);
  }
  convert_each<T, widen_to<float, T>>(from, to, count);
}

/// A NaN must have come from 16-bit operands, as `round_to_lower` asks.
template <Float16Bit T>
void narrow_to_halves(const std::byte* from, std::byte* to, std::size_t count) {
  for (; count >= float_lanes; count -= float_lanes) {
    const auto bits = round_to_lower<T>(load_vector(FloatTag{}, from));
    store_vector(DemoteTo(HalfWordTag{}, BitCast(hn::RebindToSigned<FloatTag>{}, bits)), to);
    from += float_lanes * sizeof(float);
    to += float_lanes * sizeof(T);
  }
  convert_each<float, T::from_float>(from, to, count);
}

void widen_floats(const std::byte* from, std::byte* to, std::size_t count) {
  for (; count >= limb_lanes; count -= limb_lanes) {
    store_vector(PromoteTo(DoubleTag{}, load_vector(hn::Rebind<float, LimbTag>{}, from)), to);
    from += limb_lanes * sizeof(float);
    to += limb_lanes * sizeof(double);
  }
  convert_each<float, widen_to<double, float>>(from, to, count);
}

std::uint64_t largest_magnitude(const double* values, std::size_t count) {
  LimbVector largest = all(0);
  for (; count >= limb_lanes; count -= limb_lanes, values += limb_lanes) {
    largest = Max(largest, as_limbs(Abs(LoadU(DoubleTag{}, values))));
  }
  return std::max(static_cast<std::uint64_t>(GetLane(MaxOfLanes(LimbTag{}, largest))),
                  reference_largest_magnitude(values, count));
}

HWY_INLINE LimbVector take_digits(DoubleVector& values, DoubleVector offset) {
  const DoubleVector rounded = Add(values, offset);
  values = Sub(values, Sub(rounded, offset));
  return Sub(as_limbs(rounded), as_limbs(offset));
}

Peeled peel(const double* values, double* rest, std::size_t count, int exponent) {
  const DoubleTag d;
  const DoubleVector high_offset = Set(d, rounding_offset(exponent));
  const DoubleVector low_offset = Set(d, rounding_offset(exponent - Peeled::level_bits));
  LimbVector high = all(0);
  LimbVector low = all(0);
  DoubleVector left_over = Zero(d);
  for (; count >= limb_lanes; count -= limb_lanes, values += limb_lanes, rest += limb_lanes) {
    DoubleVector value = LoadU(d, values);
    high = Add(high, take_digits(value, high_offset));
    low = Add(low, take_digits(value, low_offset));
    left_over = Or(left_over, value);
    StoreU(value, d, rest);
  }
  const Peeled tail = reference_peel(values, rest, count, exponent);
  return {tail.high + GetLane(SumOfLanes(LimbTag{}, high)),
          tail.low + GetLane(SumOfLanes(LimbTag{}, low)),
          tail.leaves_nothing && AllTrue(d, Eq(left_over, Zero(d)))};
}

template <Float16Bit T>
SumKernels::ForType sums_of_halves() {
  constexpr std::size_t wire = sizeof(LimbsOf<float>);
  return {
      add_pairs<T>,
      convert_through_float<widen_halves<T>, sizeof(T), to_bins<float>, wire>,
      add_bin_arrays<2>,
      convert_through_float<from_bins<float, Rounding::odd>, wire, narrow_to_halves<T>, sizeof(T)>,
      widen_halves<T>,
      narrow_to_halves<T>};
}

void add_sums(KernelSet& kernels) {
  SumKernels& sums = kernels.sums();
  sums.of(Scalar::float16) = sums_of_halves<Float16>();
  sums.of(Scalar::bfloat16) = sums_of_halves<BFloat16>();
  sums.of(Scalar::float32) = {add_pairs<float>, to_bins<float>, add_bin_arrays<2>, from_bins<float>,
                              widen_floats};
  sums.of(Scalar::float64) = {add_pairs<double>, to_bins<double>, add_bin_arrays<3>,
                              from_bins<double>};
  sums.of(Scalar::float32).add_all = add_all<float>;
  sums.of(Scalar::float64).add_all = add_all<double>;
  sums.largest_magnitude = largest_magnitude;
  sums.peel = peel;
}

}  // namespace
}  // namespace allfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void allfold::kernels::add_simd_sums(SimdTarget target, KernelSet& kernels) {
  ALLFOLD_FOR_TARGET(target, add_sums)(kernels);
}
#endif
