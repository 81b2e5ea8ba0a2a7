// The ops of scalar_ops.hpp on whole vectors. Highway includes this once for each target.
#if defined(ALLFOLD_VECTOR_OPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ALLFOLD_VECTOR_OPS_INL
#undef ALLFOLD_VECTOR_OPS_INL
#else
#define ALLFOLD_VECTOR_OPS_INL
#endif

#include <hwy/highway.h>

#include "kernels/scalar_ops.hpp"
#include "kernels/simd.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class V>
HWY_INLINE V multiply_lanes(V left, V right) {
  const hn::DFromV<V> d;
  if constexpr (sizeof(hn::TFromV<V>) == 1) {
    const hn::Repartition<std::uint16_t, decltype(d)> wide;
    const auto a = BitCast(wide, left);
    const auto b = BitCast(wide, right);
    const auto low_bytes = Set(wide, 0xff);
    const auto odd = Mul(hn::ShiftRight<8>(a), AndNot(low_bytes, b));
    return BitCast(d, Or(odd, And(Mul(a, b), low_bytes)));
  } else {
    return Mul(left, right);
  }
}

template <BuiltinOp op, class V>
HWY_INLINE V plain_extreme(V left, V right) {
  return op == min ? Min(left, right) : Max(left, right);
}

/// The instructions favour one operand when zeros or NaNs meet, so ask in both orders.
template <BuiltinOp op, class V>
HWY_INLINE V float_extreme(V left, V right) {
  const V one = plain_extreme<op>(left, right);
  const V other = plain_extreme<op>(right, left);
#if HWY_ARCH_X86
  const auto are_numbers = Eq(one, other);
#else
  const auto are_numbers = And(Eq(left, left), Eq(right, right));
#endif
  return IfThenElse(are_numbers, op == min ? Or(one, other) : And(one, other),
                    Set(hn::DFromV<V>{}, scalar::canonical_nan<hn::TFromV<V>>()));
}

template <BuiltinOp op, class V>
HWY_INLINE V logical(V left, V right) {
  const hn::DFromV<V> d;
  const V one = Set(d, 1);
  if constexpr (op == logical_or) return IfThenZeroElse(Eq(Or(left, right), Zero(d)), one);
  const auto left_is_false = Eq(left, Zero(d));
  const auto right_is_false = Eq(right, Zero(d));
  return op == logical_and ? IfThenZeroElse(Or(left_is_false, right_is_false), one)
                           : IfThenElseZero(Xor(left_is_false, right_is_false), one);
}

/// `left OP right` where each lane is one integer, float or double.
template <BuiltinOp op, class V>
HWY_INLINE V apply_to_lanes(V left, V right) {
  if constexpr (op == sum) return Add(left, right);
  if constexpr (op == prod) return multiply_lanes(left, right);
  if constexpr (op == min || op == max) {
    if constexpr (hwy::IsFloat<hn::TFromV<V>>()) return float_extreme<op>(left, right);
    return plain_extreme<op>(left, right);
  }
  if constexpr (op >= logical_and && op <= logical_xor) return logical<op>(left, right);
  if constexpr (op == bit_and) return And(left, right);
  if constexpr (op == bit_or) return Or(left, right);
  if constexpr (op == bit_xor) return Xor(left, right);
}

template <class V>
HWY_INLINE V multiply_complex(V left, V right) {
  const V by_real = Mul(DupEven(left), right);
  const V by_imaginary = Mul(DupOdd(left), Reverse2(hn::DFromV<V>{}, right));
  // Not both a sum and a difference in each lane: the unused one could raise an exception.
  return Add(by_real, OddEven(by_imaginary, Neg(by_imaginary)));
}

/// The floats for the 16-bit numbers in the upper halves of 32-bit lanes.
template <class T, class V>
HWY_INLINE auto widen_upper(V bits) {
  const hn::DFromV<V> d;
  const hn::RebindToFloat<decltype(d)> floats;
  if constexpr (std::same_as<T, BFloat16>) {
    return BitCast(floats, And(bits, Set(d, 0xffff0000U)));
  } else {
    const V magnitude = hn::ShiftRight<3>(And(bits, Set(d, 0x7fff0000U)));
    const V normal = Add(magnitude, Set(d, 0x38000000U));
    const V subnormal = BitCast(
        d, Sub(BitCast(floats, Add(magnitude, Set(d, 0x38800000U))), Set(floats, 0x1p-14F)));
    const V exponent = And(bits, Set(d, 0x7c000000U));
    const V special = IfThenElseZero(Eq(exponent, Set(d, 0x7c000000U)), Set(d, 0x7f800000U));
    const V wide = IfThenElse(Eq(exponent, Zero(d)), subnormal, Or(normal, special));
    return BitCast(floats, Or(wide, And(bits, Set(d, 0x80000000U))));
  }
}

/// `T::from_float` into the lower halves of 32-bit lanes. Highway's emulations truncate.
template <class T, class V>
HWY_INLINE auto round_to_lower(V value) {
  const hn::DFromV<V> floats;
  const hn::RebindToUnsigned<decltype(floats)> d;
  const auto bits = BitCast(d, value);
  if constexpr (std::same_as<T, BFloat16>) {
    // A NaN that came from 16-bit operands has a zero lower half, so rounding leaves it alone.
    const auto is_odd = And(hn::ShiftRight<16>(bits), Set(d, 1));
    return hn::ShiftRight<16>(Add(Add(bits, Set(d, 0x7fff)), is_odd));
  } else {
    const V size = Abs(value);
    const auto clamped = BitCast(d, Min(size, Set(floats, 65536.0F)));
    const auto is_odd = And(hn::ShiftRight<13>(bits), Set(d, 1));
    const auto normal = hn::ShiftRight<13>(Add(Sub(clamped, Set(d, 0x38000000U - 0xfffU)), is_odd));
    const auto subnormal = Sub(BitCast(d, Add(size, Set(floats, 0.5F))), Set(d, 0x3f000000U));
    const auto number =
        IfThenElse(RebindMask(d, Lt(size, Set(floats, 0x1p-14F))), subnormal, normal);
    const auto narrow = IfThenElse(RebindMask(d, IsNaN(value)), Set(d, 0x7e00), number);
    return Or(narrow, And(hn::ShiftRight<16>(bits), Set(d, 0x8000)));
  }
}

/// Sum or product of 16-bit floats, even and odd lanes apart, which needs no shuffle.
template <BuiltinOp op, class T, class V>
HWY_INLINE V compute_in_float(V left, V right) {
  const hn::DFromV<V> d;
  const hn::Repartition<std::uint32_t, decltype(d)> wide;
  const auto a = BitCast(wide, left);
  const auto b = BitCast(wide, right);
  const auto odd = apply_to_lanes<op>(widen_upper<T>(a), widen_upper<T>(b));
  const auto even = apply_to_lanes<op>(widen_upper<T>(hn::ShiftLeft<16>(a)),
                                       widen_upper<T>(hn::ShiftLeft<16>(b)));
  return BitCast(d, Or(hn::ShiftLeft<16>(round_to_lower<T>(odd)), round_to_lower<T>(even)));
}

/// Sum or product of half a vector of float16, with the CPU's own conversions.
template <BuiltinOp op, class V>
HWY_INLINE V compute_with_conversions(V left, V right) {
  const hn::DFromV<V> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> halves;
  const hn::Rebind<float, decltype(d)> floats;
  return BitCast(d,
                 DemoteTo(halves, apply_to_lanes<op>(PromoteTo(floats, BitCast(halves, left)),
                                                     PromoteTo(floats, BitCast(halves, right)))));
}

/// Maps the bits of floats to integers in the same order, with -0 below +0, and back again.
template <class V>
HWY_INLINE V flip_negatives(V bits) {
  return Xor(bits, And(BroadcastSignBit(bits), Set(hn::DFromV<V>{}, 0x7fff)));
}

template <BuiltinOp op, class T, class V>
HWY_INLINE V extreme_of_16_bit_floats(V left, V right) {
  constexpr T infinity = T::from_float(std::numeric_limits<float>::infinity());
  constexpr T nan = T::from_float(scalar::canonical_nan<float>());
  const hn::DFromV<V> d;
  const V magnitude = Max(And(left, Set(d, 0x7fff)), And(right, Set(d, 0x7fff)));
  return IfThenElse(Gt(magnitude, Set(d, infinity.bits)), Set(d, nan.bits),
                    flip_negatives(plain_extreme<op>(flip_negatives(left), flip_negatives(right))));
}

template <BuiltinOp op, class T, class V>
HWY_INLINE V apply_to_16_bit_floats(V left, V right) {
  if constexpr (op == min || op == max) {
    return extreme_of_16_bit_floats<op, T>(left, right);
  } else if constexpr (std::same_as<T, BFloat16> || HWY_TARGET == HWY_SSE4) {
    return compute_in_float<op, T>(left, right);
  } else {
    const hn::DFromV<V> d;
    const hn::Half<decltype(d)> half;
    return Combine(d, compute_with_conversions<op>(UpperHalf(half, left), UpperHalf(half, right)),
                   compute_with_conversions<op>(LowerHalf(half, left), LowerHalf(half, right)));
  }
}

/// `left OP right`, where the vectors hold the bytes of elements of type `T`.
template <BuiltinOp op, class T, class V>
HWY_INLINE V apply(V left, V right) {
  const hn::DFromV<V> d;
  if constexpr (Float16Bit<T>) {
    const hn::Repartition<std::int16_t, decltype(d)> lanes;
    return BitCast(d, apply_to_16_bit_floats<op, T>(BitCast(lanes, left), BitCast(lanes, right)));
  } else if constexpr (std::is_arithmetic_v<T>) {
    const hn::Repartition<T, decltype(d)> lanes;
    return BitCast(d, apply_to_lanes<op>(BitCast(lanes, left), BitCast(lanes, right)));
  } else if constexpr (op == sum) {
    return apply<sum, decltype(T::real)>(left, right);
  } else {
    const hn::Repartition<decltype(T::real), decltype(d)> lanes;
    return BitCast(d, multiply_complex(BitCast(lanes, left), BitCast(lanes, right)));
  }
}

}  // namespace allfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
