#include "kernels/exact_sum.hpp"

#include <algorithm>

#include "kernels/float_format.hpp"

namespace allfold::kernels {
namespace {

using DoubleFormat = FloatFormat<double>;

/// A digit has room for 2^31 additions, and a value causes fewer than eight.
constexpr std::size_t values_between_carries = std::size_t{1} << 20;

/// Each pass takes 100 binary places. What is left after these is cheaper one by one.
constexpr int max_peel_passes = 3;

/// Peeling is exact only if additions round to nearest and keep subnormals. Linking with
/// -ffast-math is enough to change that.
bool arithmetic_is_standard() {
  const volatile double tiny = from_bits<double>(1);
  const volatile double one = 1;
  return bits_of(tiny + tiny) == 2 && one + 0x1p-54 == one && one - 0x1p-55 == one;
}

template <class T>
std::span<const T> part_of(std::span<const T> values, std::size_t first, std::size_t length) {
  return values.subspan(first, std::min(length, values.size() - first));
}

}  // namespace

void ExactSum::add(std::span<const double> values) {
  const bool may_peel = arithmetic_is_standard();
  for (std::size_t done = 0; done < values.size(); done += Peeled::max_count) {
    const auto block = part_of(values, done, Peeled::max_count);
    may_peel ? add_block(block) : add_one_by_one(block);
    if (done % values_between_carries == 0) carry();
  }
}

void ExactSum::add(std::span<const float> values) {
  const bool may_peel = arithmetic_is_standard();
  std::array<double, Peeled::max_count> wide;
  for (std::size_t done = 0; done < values.size(); done += Peeled::max_count) {
    const auto block = part_of(values, done, Peeled::max_count);
    if (may_peel) {
      kernels_->of(Scalar::float32)
          .widen(std::as_bytes(block).data(), reinterpret_cast<std::byte*>(wide.data()),
                 block.size());
      add_block({wide.data(), block.size()});
    } else {
      add_one_by_one(block);
    }
    if (done % values_between_carries == 0) carry();
  }
}

// Most blocks span few binary places. Rounding each value at two fixed places below the largest
// then leaves nothing, and the rounded parts add as integers, in vectors.
void ExactSum::add_block(std::span<const double> values) {
  constexpr int highest_position = 1023 - 52 - DoubleFormat::lowest_exponent;
  std::array<double, Peeled::max_count> rest;
  for (int pass = 0; pass < max_peel_passes; ++pass) {
    const std::uint64_t largest = kernels_->largest_magnitude(values.data(), values.size());
    if (largest == 0 && words_[other_number] != 0) return;
    const int position =
        magnitude_of(from_bits<double>(largest)).position + 53 - Peeled::level_bits;
    if (position < Peeled::level_bits || position > highest_position) break;
    const Peeled peeled = kernels_->peel(values.data(), rest.data(), values.size(),
                                         position + DoubleFormat::lowest_exponent);
    add_at(peeled.high, position);
    add_at(peeled.low, position - Peeled::level_bits);
    words_[other_number] = 1;
    if (peeled.leaves_nothing) return;
    values = {rest.data(), values.size()};
  }
  add_one_by_one(values);
}

template <class T>
void ExactSum::add_one_by_one(std::span<const T> values) {
  using Format = FloatFormat<T>;
  for (const T value : values) {
    const std::uint64_t bits = bits_of(value);
    const bool is_negative = bits >= Format::sign;
    if (const std::uint64_t size = bits & Format::magnitude_mask; size >= Format::infinity) {
      if (size > Format::infinity || !is_negative) words_[positive_infinity] = 1;
      if (size > Format::infinity || is_negative) words_[negative_infinity] = 1;
      continue;
    }
    words_[bits == Format::sign ? negative_zero : other_number] = 1;
    const auto [significand, position] = magnitude_of(value);
    add_at(static_cast<std::int64_t>(significand) * (1 - 2 * std::int64_t{is_negative}),
           position + Format::lowest_exponent - DoubleFormat::lowest_exponent);
  }
}

void ExactSum::add_at(std::int64_t integer, int position) {
  const auto digit = static_cast<unsigned>(position) / digit_bits;
  const auto shift = static_cast<unsigned>(position) % digit_bits;
  const std::int64_t upper = integer >> (digit_bits - shift);
  words_[digit] += static_cast<std::uint32_t>(integer << shift);
  words_[digit + 1] += static_cast<std::uint32_t>(upper);
  words_[digit + 2] += upper >> digit_bits;
}

void ExactSum::carry() {
  for (std::size_t digit = 0; digit + 1 < digit_count; ++digit) {
    words_[digit + 1] += words_[digit] >> digit_bits;
    words_[digit] = static_cast<std::uint32_t>(words_[digit]);
  }
}

std::span<std::int64_t> ExactSum::words() {
  carry();
  return words_;
}

bool ExactSum::has_bit(int position) const {
  return position >= 0 && (words_[position / digit_bits] >> position % digit_bits & 1) != 0;
}

template <std::floating_point T>
T ExactSum::rounded() const {
  using Format = FloatFormat<T>;
  if (words_[positive_infinity] != 0) {
    return from_bits<T>(words_[negative_infinity] != 0 ? Format::canonical_nan : Format::infinity);
  }
  if (words_[negative_infinity] != 0) return from_bits<T>(Format::sign | Format::infinity);
  if (words_[other_number] == 0) return from_bits<T>(words_[negative_zero] != 0 ? Format::sign : 0);

  ExactSum size = *this;
  size.carry();
  const std::span digits = std::span{size.words_}.first<digit_count>();
  const std::uint64_t sign = digits.back() < 0 ? Format::sign : 0;
  if (sign != 0) {
    for (std::int64_t& digit : digits) digit = -digit;
    size.carry();
  }
  int lowest_set = -1;
  int highest_set = -1;
  for (int digit = 0; digit < static_cast<int>(digit_count); ++digit) {
    const auto bits = static_cast<std::uint64_t>(digits[digit]);
    if (bits == 0) continue;
    if (lowest_set < 0) lowest_set = digit * digit_bits + std::countr_zero(bits);
    highest_set = digit * digit_bits + 63 - std::countl_zero(bits);
  }
  constexpr int lowest_place = Format::lowest_exponent - DoubleFormat::lowest_exponent;
  const int last_place = std::max(lowest_place, highest_set - Format::fraction_bits);
  std::uint64_t bits = 0;
  for (int place = highest_set; place >= last_place; --place) {
    bits = 2 * bits + (size.has_bit(place) ? 1 : 0);
  }
  if (size.has_bit(last_place - 1) && (lowest_set < last_place - 1 || bits % 2 == 1)) ++bits;
  // The leading bit, and any carry out of the rounding, add to the exponent field.
  bits += static_cast<std::uint64_t>(last_place - lowest_place) << Format::fraction_bits;
  return from_bits<T>(sign | std::min<std::uint64_t>(bits, Format::infinity));
}

template float ExactSum::rounded() const;
template double ExactSum::rounded() const;

}  // namespace allfold::kernels
