#pragma once

// A sum that is exactly associative and commutative. Every kernel, on any device, must give these
// bits.
//
// A fixed grid cuts the binary places into bins. A number is the signed digits that it has in each
// bin, and a sum keeps the digit totals of the highest few bins that any operand reaches. Totals
// never carry into each other, so dropping a low bin early or late makes no difference.

#include <algorithm>
#include <array>
#include <concepts>

#include "kernels/float_format.hpp"
#include "kernels/scalar_ops.hpp"

namespace allfold::kernels::binned {

inline constexpr int bin_bits = 36;
inline constexpr std::int64_t digit_mask = (std::int64_t{1} << bin_bits) - 1;

/// The low bits of the first limb hold a tag: 1 plus the number of that limb's bin, or one of the
/// two below. A sum has the higher tag of its operands.
inline constexpr int tag_bits = 6;
inline constexpr std::int64_t tag_mask = (1 << tag_bits) - 1;
inline constexpr std::int64_t negative_zero_tag = 0;
/// The first two limbs count +inf and -inf, and a NaN counts as both. Every bin lies so far below
/// this tag that it is dropped.
inline constexpr std::int64_t not_finite_tag = tag_mask;

/// So many digits always fit in the first limb.
inline constexpr int max_operands = 1 << (63 - tag_bits - bin_bits);

/// The top bin may hold just one bit of the largest operand, so the others must hold the rest.
template <class T>
inline constexpr std::size_t limb_count = std::same_as<T, double> ? 3 : 2;

/// The lowest bin comes first.
template <std::size_t count>
using Limbs = std::array<std::int64_t, count>;

/// How a result is rounded. One that is rounded to odd can be rounded again, to a type that is at
/// least two bits shorter, as if it were exact.
enum class Rounding : bool { nearest, odd };

template <std::size_t count>
constexpr Limbs<count> tagged(Limbs<count> totals, std::int64_t tag) {
  totals[0] = totals[0] << tag_bits | tag;
  return totals;
}

template <std::floating_point T>
constexpr Limbs<limb_count<T>> encode(T value) {
  using Format = FloatFormat<T>;
  constexpr int count = limb_count<T>;
  const std::uint64_t bits = bits_of(value);
  const bool is_negative = bits >= Format::sign;
  Limbs<count> digits{};
  if (const std::uint64_t size = bits & Format::magnitude_mask; size >= Format::infinity) {
    digits[0] = size > Format::infinity || !is_negative ? 1 : 0;
    digits[1] = size > Format::infinity || is_negative ? 1 : 0;
    return tagged(digits, not_finite_tag);
  }
  const auto [significand, position] = magnitude_of(value);
  const int lowest_bin = std::max(0, (position + Format::fraction_bits) / bin_bits - (count - 1));
  for (int limb = 0; limb < count; ++limb) {
    const int shift = position - (lowest_bin + limb) * bin_bits;
    const std::uint64_t moved =
        shift >= 0 ? significand << shift : significand >> std::min(-shift, 63);
    const auto digit = static_cast<std::int64_t>(moved & digit_mask);
    digits[limb] = is_negative ? -digit : digit;
  }
  return tagged(digits, bits == Format::sign ? negative_zero_tag : lowest_bin + 1);
}

template <std::size_t count>
constexpr Limbs<count> add(const Limbs<count>& left, const Limbs<count>& right) {
  const std::int64_t tag = std::max(left[0] & tag_mask, right[0] & tag_mask);
  Limbs<count> totals{};
  for (const Limbs<count>* operand : {&left, &right}) {
    const auto dropped = static_cast<std::size_t>(tag - ((*operand)[0] & tag_mask));
    for (std::size_t limb = dropped; limb < count; ++limb) {
      totals[limb - dropped] += limb == 0 ? (*operand)[0] >> tag_bits : (*operand)[limb];
    }
  }
  return tagged(totals, tag);
}

/// A total is cut at this bit into two halves, each of which a double holds exactly.
inline constexpr int half_bits = 52;
/// A third limb this large is too much for two halves.
inline constexpr std::int64_t large_limb = std::int64_t{1} << (2 * (half_bits - bin_bits) - 1);
/// The fraction bits that a double has and a float lacks.
inline constexpr std::uint64_t beyond_float = (std::uint64_t{1} << 29) - 1;

/// `high + low` rounded to odd at the precision of `T`. `high` is 0 or the larger.
template <std::floating_point T>
constexpr double add_to_odd(double high, double low) {
  const double nearest = high + low;
  const double error = low - (nearest - high);
  std::uint64_t bits = bits_of(nearest);
  if (error != 0) bits = (bits - ((bits ^ bits_of(error)) >> 63)) | 1;
  if constexpr (std::same_as<T, float>) {
    bits = (bits | ((bits & beyond_float) + beyond_float)) & ~beyond_float;
  }
  return from_bits<double>(bits);
}

/// The total of the limbs, rounded once.
template <std::floating_point T, Rounding rounding = Rounding::nearest>
constexpr T decode(const Limbs<limb_count<T>>& limbs) {
  using Format = FloatFormat<T>;
  const std::int64_t tag = limbs[0] & tag_mask;
  std::int64_t low = limbs[0] >> tag_bits;
  if (tag == negative_zero_tag) return from_bits<T>(Format::sign);
  if (tag == not_finite_tag) {
    if (low != 0 && limbs[1] != 0) return from_bits<T>(Format::canonical_nan);
    return from_bits<T>(low != 0 ? Format::infinity : Format::infinity | Format::sign);
  }
  std::int64_t middle = limbs[1] + (low >> bin_bits);
  std::int64_t top = middle >> bin_bits;
  if constexpr (limb_count<T> == 3) top += limbs[2];
  low &= digit_mask;
  middle &= digit_mask;
  std::int64_t bin = tag - 1;
  if (top >= large_limb || top < -large_limb) {
    // The lowest digit is far below the last place, so all that matters is whether it is 0.
    low = middle | (low != 0 ? 1 : 0);
    middle = top & digit_mask;
    top >>= bin_bits;
    ++bin;
  }
  constexpr int cut = half_bits - bin_bits;
  const double upper =
      static_cast<double>(top << (bin_bits - cut) | middle >> cut) * power_of_two(half_bits);
  const auto lower = static_cast<double>((middle & ((1 << cut) - 1)) << bin_bits | low);
  if constexpr (std::same_as<T, double>) {
    static_assert(rounding == Rounding::nearest);
    // The scale itself may be subnormal, but its square root is not. A subnormal result is exact.
    const double root = power_of_two((bin * bin_bits + Format::lowest_exponent) / 2);
    return (upper + lower) * root * root;
  } else {
    using Precision = std::conditional_t<rounding == Rounding::odd, float, double>;
    return static_cast<float>(add_to_odd<Precision>(upper, lower) *
                              power_of_two(bin * bin_bits + Format::lowest_exponent));
  }
}

/// The sum of just two numbers needs no bins: only the choice of NaN could depend on their order.
template <class T>
constexpr T add_pair(T left, T right) {
  using Format = FloatFormat<T>;
  const T result = scalar::add(left, right);
  const bool is_nan = (bits_of(result) & Format::magnitude_mask) > Format::infinity;
  return is_nan ? from_bits<T>(Format::canonical_nan) : result;
}

}  // namespace allfold::kernels::binned
