#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "allfold/float16.hpp"

namespace allfold::kernels {

/// The fields of an IEEE 754 binary number.
template <class Unsigned, int fraction>
struct BinaryFormat {
  using Bits = Unsigned;

  static constexpr int width = 8 * sizeof(Bits);
  static constexpr int fraction_bits = fraction;
  static constexpr int exponent_bits = width - 1 - fraction;
  /// The smallest positive number is 2 to this power.
  static constexpr int lowest_exponent = 2 - (1 << (exponent_bits - 1)) - fraction;

  static constexpr Bits sign = Bits{1} << (width - 1);
  static constexpr Bits magnitude_mask = sign - 1;
  static constexpr Bits infinity = magnitude_mask >> fraction << fraction;
  /// Positive, quiet and without payload.
  static constexpr Bits canonical_nan = infinity | Bits{1} << (fraction - 1);
};

template <class T>
struct FloatFormat;
template <>
struct FloatFormat<Float16> : BinaryFormat<std::uint16_t, 10> {};
template <>
struct FloatFormat<BFloat16> : BinaryFormat<std::uint16_t, 7> {};
template <>
struct FloatFormat<float> : BinaryFormat<std::uint32_t, 23> {};
template <>
struct FloatFormat<double> : BinaryFormat<std::uint64_t, 52> {};

template <class T>
constexpr std::uint64_t bits_of(T value) {
  return std::bit_cast<typename FloatFormat<T>::Bits>(value);
}

template <class T>
constexpr T from_bits(std::uint64_t bits) {
  return std::bit_cast<T>(static_cast<typename FloatFormat<T>::Bits>(bits));
}

/// A finite magnitude is `significand * 2^(position + lowest_exponent)`.
struct Magnitude {
  std::uint64_t significand;
  int position;
};

template <class T>
constexpr Magnitude magnitude_of(T value) {
  using Format = FloatFormat<T>;
  const std::uint64_t bits = bits_of(value) & Format::magnitude_mask;
  const std::uint64_t exponent = bits >> Format::fraction_bits;
  const std::uint64_t position = exponent == 0 ? 0 : exponent - 1;
  return {bits - (position << Format::fraction_bits), static_cast<int>(position)};
}

/// For an exponent from -1022 to 1023.
constexpr double power_of_two(std::int64_t exponent) {
  return from_bits<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

}  // namespace allfold::kernels
