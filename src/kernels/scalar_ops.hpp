#pragma once

// What each op means for one element. Every kernel, on any device, must give these bits.

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "allfold/float16.hpp"
#include "allfold/op.hpp"

namespace allfold::kernels {

/// Unlike std::complex, this takes any real type and multiplies without special cases.
template <class Real>
struct Complex {
  Real real;
  Real imaginary;
};

template <class T>
concept Float16Bit = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

namespace scalar {

/// Unsigned, and too wide for promotion to `int`, so that its arithmetic wraps.
template <std::integral T>
using Wrapping = std::common_type_t<std::make_unsigned_t<T>, unsigned>;

template <class T>
constexpr T add(T left, T right) {
  if constexpr (std::integral<T>) {
    return static_cast<T>(static_cast<Wrapping<T>>(left) + static_cast<Wrapping<T>>(right));
  } else if constexpr (Float16Bit<T>) {
    return T::from_float(static_cast<float>(left) + static_cast<float>(right));
  } else {
    return left + right;
  }
}

template <class Real>
constexpr Complex<Real> add(Complex<Real> left, Complex<Real> right) {
  return {left.real + right.real, left.imaginary + right.imaginary};
}

template <class T>
constexpr T multiply(T left, T right) {
  if constexpr (std::integral<T>) {
    return static_cast<T>(static_cast<Wrapping<T>>(left) * static_cast<Wrapping<T>>(right));
  } else if constexpr (Float16Bit<T>) {
    return T::from_float(static_cast<float>(left) * static_cast<float>(right));
  } else {
    return left * right;
  }
}

template <class Real>
constexpr Complex<Real> multiply(Complex<Real> left, Complex<Real> right) {
  return {left.real * right.real - left.imaginary * right.imaginary,
          left.real * right.imaginary + left.imaginary * right.real};
}

/// Not `std::isunordered`, which nvcc drops from a kernel without a word.
template <class T>
constexpr bool either_is_nan(T left, T right) {
  return __builtin_isnan(left) || __builtin_isnan(right);
}

/// The one NaN that min and max give: positive, quiet and without payload.
template <class T>
constexpr T canonical_nan() {
  return static_cast<T>(std::numeric_limits<float>::quiet_NaN());
}

/// IEEE 754-2019 `minimum` or `maximum`.
template <BuiltinOp op, class T>
constexpr T extreme(T left, T right) {
  if constexpr (Float16Bit<T>) {
    const float result = extreme<op>(static_cast<float>(left), static_cast<float>(right));
    // A GPU's conversion has a NaN of its own.
    constexpr T nan = T::from_float(canonical_nan<float>());
    return __builtin_isnan(result) ? nan : T::from_float(result);
  } else if constexpr (std::integral<T>) {
    return (left < right) == (op == min) ? left : right;
  } else {
    if (either_is_nan(left, right)) return canonical_nan<T>();
    const bool is_lower = left == right ? std::signbit(static_cast<double>(left)) : left < right;
    return is_lower == (op == min) ? left : right;
  }
}

/// `left OP right` for the ops that take scalars.
template <BuiltinOp op, class T>
constexpr T apply(T left, T right) {
  if constexpr (op == sum) return add(left, right);
  if constexpr (op == prod) return multiply(left, right);
  if constexpr (op == min || op == max) return extreme<op>(left, right);
  if constexpr (op == logical_and) return static_cast<T>(left != 0 && right != 0);
  if constexpr (op == logical_or) return static_cast<T>(left != 0 || right != 0);
  if constexpr (op == logical_xor) return static_cast<T>((left != 0) != (right != 0));
  if constexpr (op == bit_and) return static_cast<T>(left & right);
  if constexpr (op == bit_or) return static_cast<T>(left | right);
  if constexpr (op == bit_xor) return static_cast<T>(left ^ right);
}

/// Whether `member` strictly beats `rival` under minloc or maxloc. A NaN beats any number.
template <BuiltinOp op, class T>
constexpr bool beats(T member, T rival) {
  if constexpr (Float16Bit<T>) {
    return beats<op>(static_cast<float>(member), static_cast<float>(rival));
  } else {
    if constexpr (!std::integral<T>) {
      if (either_is_nan(member, rival)) return !__builtin_isnan(rival);
    }
    return op == minloc ? member < rival : rival < member;
  }
}

/// Whether minloc or maxloc gives the left pair. If value and index both tie, it gives the right.
constexpr bool left_pair_wins(bool left_value_beats, bool right_value_beats,
                              bool left_index_is_lower) {
  return left_value_beats || (!right_value_beats && left_index_is_lower);
}

}  // namespace scalar
}  // namespace allfold::kernels
