#pragma once

#include <bit>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "allfold/float16.hpp"

namespace allfold {

/// A value with its position, for minloc and maxloc. Allfold never writes to its padding.
template <class Value, class Index>
struct Loc {
  Value value;
  Index index;

  friend bool operator==(const Loc&, const Loc&) = default;
};

enum class Scalar : std::uint8_t {
  none,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  long_double,
  float128,  ///< IEEE binary128, which is Fortran's REAL*16.
  complex64,
  complex128,
  complex_long_double,
  complex256,  ///< Two float128.
  boolean,
  byte,
};

/// What a built-in op combines: a scalar, or a pair laid out as `Loc<value, index>`.
struct Element {
  Scalar value = Scalar::none;
  Scalar index = Scalar::none;

  [[nodiscard]] constexpr bool is_pair() const { return index != Scalar::none; }
  friend constexpr bool operator==(Element, Element) = default;
};

namespace detail {

template <class T>
constexpr Scalar integer_scalar() {
  const Scalar narrowest = std::is_signed_v<T> ? Scalar::int8 : Scalar::uint8;
  return static_cast<Scalar>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
}

template <class T>
constexpr Scalar scalar_of() {
  if (std::is_same_v<T, bool>) return Scalar::boolean;
  if (std::is_integral_v<T> && sizeof(T) <= sizeof(std::int64_t)) return integer_scalar<T>();
  if (std::is_same_v<T, Float16>) return Scalar::float16;
  if (std::is_same_v<T, BFloat16>) return Scalar::bfloat16;
  if (std::is_same_v<T, float>) return Scalar::float32;
  if (std::is_same_v<T, double>) return Scalar::float64;
  if (std::is_same_v<T, long double>) return Scalar::long_double;
  if (std::is_same_v<T, std::complex<float>>) return Scalar::complex64;
  if (std::is_same_v<T, std::complex<double>>) return Scalar::complex128;
  if (std::is_same_v<T, std::complex<long double>>) return Scalar::complex_long_double;
  if (std::is_same_v<T, std::byte>) return Scalar::byte;
  return Scalar::none;
}

template <class T>
inline constexpr bool is_real =
    scalar_of<T>() == Scalar::boolean ||
    (scalar_of<T>() >= Scalar::int8 && scalar_of<T>() <= Scalar::float128);

}  // namespace detail

/// The element that describes `T`. Its value is `Scalar::none` if only user ops can combine `T`.
template <class T>
inline constexpr Element element_of{detail::scalar_of<T>()};

template <class Value, class Index>
  requires detail::is_real<Value> && detail::is_real<Index>
inline constexpr Element element_of<Loc<Value, Index>>{detail::scalar_of<Value>(),
                                                       detail::scalar_of<Index>()};

}  // namespace allfold
