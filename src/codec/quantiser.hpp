#pragma once

// What the codec does to one value. Every kernel, on any device, must give these bits.
//
// Why the bound holds, in the default rounding mode. A step is at most 127/64 * (1 + 2^-23) of an
// operand's share, so an error of 1/2 + 2^-8 steps is within it. Rounding to an integer takes 1/2.
// The other roundings are three of 2^-24 on 2^14 steps (float32, up to `near`), or four of 2^-53 on
// 2^42 steps (float64). Larger float32 values are checked one by one. A 16-bit value is itself a
// candidate in its last rounding, which so at most doubles an error of half the bound. Sums of
// integers are exact and at most 2^61, so their errors only add. Decoding is monotonic, so a
// minimum or maximum is one operand's round trip.

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "kernels/float_format.hpp"
#include "kernels/scalar_ops.hpp"

namespace allfold::codec {

using kernels::bits_of;
using kernels::Float16Bit;
using kernels::from_bits;

/// The type that `T` computes in.
template <class T>
using RealOf = std::conditional_t<std::same_as<T, double>, double, float>;

/// A grid's constants. All but `wide_inverse` are exact in the type that its scalar computes in.
struct Quantiser {
  double step = 0;
  double inverse = 0;
  double wide_inverse = 0;
  /// Magnitudes up to `near` need no check, and those past `largest` are exceptions.
  double near = -1;
  double largest = -1;
  /// The bound, rounded down.
  double tolerance = 0;
  /// One operand's integers are at most 2 to this power in magnitude.
  int integer_bits = 0;
  bool has_fill = false;
  std::uint64_t fill_bits = 0;
  /// The integers that would decode to the fill value. Most grids have none.
  std::int64_t first_at_fill = 1;
  std::int64_t last_at_fill = 0;
  /// Whether the grid has sums, and a finite fill value that they could equal.
  bool sums_avoid_fill = false;
  /// What such a sum decodes to.
  std::uint64_t beside_fill_bits = 0;

  [[nodiscard]] constexpr bool is_at_fill(std::int64_t integer) const {
    return first_at_fill <= integer && integer <= last_at_fill;
  }

  /// Whether that is so for some integer of a magnitude up to `reach`.
  [[nodiscard]] constexpr bool reaches_fill(std::int64_t reach) const {
    return first_at_fill <= last_at_fill && first_at_fill <= reach && last_at_fill >= -reach;
  }
};

template <class T>
constexpr RealOf<T> to_real(T value) {
  return static_cast<RealOf<T>>(value);
}

/// A 16-bit type is rounded to by way of float.
template <class T>
constexpr T round_to(double value) {
  if constexpr (Float16Bit<T>) {
    return T::from_float(static_cast<float>(value));
  } else {
    return static_cast<T>(value);
  }
}

constexpr int ceil_log2(int count) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(count - 1)));
}

/// Leaves the fill value to the caller.
template <class T>
constexpr Quantiser make_quantiser(double bound, int operands) {
  using Real = RealOf<T>;
  using kernels::power_of_two;
  constexpr bool is_double = std::same_as<T, double>;
  constexpr bool is_half = std::same_as<T, Float16>;
  // Rounding back to 16 bits may double an error, so those types spend only half of the bound.
  const double share = bound / (Float16Bit<T> ? std::max(operands, 2) : operands);
  const double widest = power_of_two(is_double ? 970 : is_half ? 11 : 90);
  const auto step = static_cast<Real>(std::min(std::min(share, widest) * (127.0 / 64), widest));
  if (step < power_of_two(is_double ? -970 : -100)) return {};

  Quantiser result{.step = step, .inverse = 1 / step, .wide_inverse = 1 / double{step}};
  result.integer_bits = is_double       ? std::min(42, 61 - ceil_log2(operands))
                        : Float16Bit<T> ? 14
                                        : std::min(29, 23 + ceil_log2(operands));
  result.largest = result.step * power_of_two(result.integer_bits);
  if (is_half) result.largest = std::min<double>(result.largest, Real{65504} - step);
  result.near = is_double ? result.largest : std::min(result.largest, result.step * 0x1p14);
  const auto nearest = static_cast<Real>(std::min(bound, 2 * widest));
  result.tolerance = nearest > bound ? from_bits<Real>(bits_of(nearest) - 1) : nearest;
  return result;
}

enum class Kind : std::uint8_t { integer, fill, exception };

/// A value as a stream holds it. The member that its kind does not use is 0.
template <class T>
struct Code {
  Kind kind;
  std::int64_t integer;
  T exception;
};

template <class T>
constexpr T dequantise(const Quantiser& quantiser, std::int64_t integer) {
  return round_to<T>(static_cast<double>(integer) * quantiser.step);
}

/// Ties go to even. For magnitudes below 2^51.
constexpr std::int64_t nearest_integer(double value) {
  return static_cast<std::int64_t>(bits_of(value + 0x1.8p52) - bits_of(0x1.8p52));
}

template <class Real>
constexpr Real absolute(Real value) {
  return from_bits<Real>(bits_of(value) & kernels::FloatFormat<Real>::magnitude_mask);
}

template <class T>
constexpr bool is_near(const Quantiser& quantiser, T value) {
  return absolute(to_real(value)) <= static_cast<RealOf<T>>(quantiser.near);
}

template <class T>
constexpr std::int64_t integer_near(const Quantiser& quantiser, T value) {
  return nearest_integer(to_real(value) * static_cast<RealOf<T>>(quantiser.inverse));
}

template <class T>
constexpr Code<T> quantise(const Quantiser& quantiser, T value) {
  if (quantiser.has_fill && bits_of(value) == quantiser.fill_bits) return {Kind::fill, 0, {}};
  const RealOf<T> real = to_real(value);
  if (is_near(quantiser, value)) {
    const std::int64_t integer = integer_near(quantiser, value);
    if (!quantiser.is_at_fill(integer)) return {Kind::integer, integer, {}};
  } else if constexpr (std::same_as<T, float>) {
    if (absolute(real) <= quantiser.largest) {
      const std::int64_t integer = nearest_integer(real * quantiser.wide_inverse);
      if (absolute(dequantise<T>(quantiser, integer) - real) <= quantiser.tolerance &&
          !quantiser.is_at_fill(integer)) {
        return {Kind::integer, integer, {}};
      }
    }
  }
  return {Kind::exception, 0, value};
}

template <class T>
constexpr T restore(const Quantiser& quantiser, Code<T> code) {
  if (code.kind == Kind::integer) return dequantise<T>(quantiser, code.integer);
  return code.kind == Kind::fill ? from_bits<T>(quantiser.fill_bits) : code.exception;
}

/// The value that a reader gets.
template <class T>
constexpr T decode_code(const Quantiser& quantiser, Code<T> code) {
  if (quantiser.sums_avoid_fill && code.kind != Kind::fill &&
      (code.kind == Kind::integer ? quantiser.is_at_fill(code.integer)
                                  : bits_of(code.exception) == quantiser.fill_bits)) {
    return from_bits<T>(quantiser.beside_fill_bits);
  }
  return restore(quantiser, code);
}

/// Only a forged stream can make this wrap.
constexpr std::int64_t wrapping_add(std::int64_t left, std::int64_t right) {
  return kernels::scalar::add(left, right);
}

/// `op` is sum, min or max.
template <class T>
constexpr Code<T> combine_codes(const Quantiser& quantiser, BuiltinOp op, Code<T> left,
                                Code<T> right) {
  if (left.kind == Kind::fill || right.kind == Kind::fill) return {Kind::fill, 0, {}};
  if (left.kind == Kind::integer && right.kind == Kind::integer) {
    if (op == sum) return {Kind::integer, wrapping_add(left.integer, right.integer), {}};
    return (left.integer < right.integer) == (op == min) ? left : right;
  }
  if (op != sum) {
    const T a = restore(quantiser, left);
    const T b = restore(quantiser, right);
    using kernels::scalar::extreme;
    return {Kind::exception, 0, op == min ? extreme<min>(a, b) : extreme<max>(a, b)};
  }
  const auto term = [&](Code<T> code) -> double {
    if (code.kind == Kind::exception) return to_real(code.exception);
    return static_cast<double>(code.integer) * quantiser.step;
  };
  const double total = term(left) + term(right);
  const T nan = from_bits<T>(kernels::FloatFormat<T>::canonical_nan);
  return {Kind::exception, 0, __builtin_isnan(total) ? nan : round_to<T>(total)};
}

}  // namespace allfold::codec
