#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/float_format.hpp"
#include "support/random_layout.hpp"

namespace allfold::testing {

/// Numbers whose exponents differ by at most `spread`, anywhere in the range and often at its ends,
/// with ties, cancellation and zeros. About one in `rarity` is not finite; none is if that is 0.
template <class T>
std::vector<T> awkward_floats(Random& random, std::size_t count, int spread,
                              std::size_t rarity = 40) {
  using Format = kernels::FloatFormat<T>;
  constexpr int highest = (1 << Format::exponent_bits) - 2;
  const int top = std::clamp(draw(random, -highest / 8, highest + highest / 8), 0, highest);
  const bool only_zeros = draw(random, 0, 30) == 0;
  std::vector<T> values;
  while (values.size() < count) {
    const int zeros = draw(random, 0, 1) * draw(random, 0, Format::fraction_bits);
    const std::uint64_t fraction = random() >> (64 - Format::fraction_bits) >> zeros << zeros;
    const auto exponent = static_cast<std::uint64_t>(draw(random, std::max(0, top - spread), top));
    std::uint64_t bits = exponent << Format::fraction_bits | fraction;
    if (!values.empty() && draw(random, 0, 5) == 0) bits = kernels::bits_of(values.back());
    if (only_zeros || draw(random, 0, 15) == 0) bits = 0;
    if (rarity != 0 && random() % rarity == 0) bits = Format::infinity | fraction * (random() % 2);
    values.push_back(kernels::from_bits<T>(bits ^ Format::sign * (random() % 2)));
  }
  return values;
}

template <class T>
long double as_long_double(T value) {
  if constexpr (sizeof(T) == 2) {
    return static_cast<float>(value);
  } else {
    return value;
  }
}

/// A sum without error, as a list of parts that do not overlap (Shewchuk's expansion). The range of
/// long double leaves no room for overflow.
class Expansion {
 public:
  void add(long double value) {
    std::size_t kept = 0;
    for (long double part : parts_) {
      if (std::abs(value) < std::abs(part)) std::swap(value, part);
      const long double total = value + part;
      if (const long double error = part - (total - value); error != 0) parts_[kept++] = error;
      value = total;
    }
    parts_.resize(kept);
    if (value != 0) parts_.push_back(value);
  }

  /// A number with the sign of this sum minus `value`.
  [[nodiscard]] long double compare(long double value) const {
    Expansion difference = *this;
    difference.add(-value);
    return difference.parts_.empty() ? 0 : difference.parts_.back();
  }

 private:
  std::vector<long double> parts_;
};

/// The correctly rounded sum, found by bisection. It shares no method with the kernels.
template <class T>
T exact_sum_of(const std::vector<T>& values) {
  using Format = kernels::FloatFormat<T>;
  using kernels::from_bits;
  long double plain = values.empty() ? 0.0L : -0.0L;
  Expansion total;
  for (const T value : values) plain += as_long_double(value);
  if (std::isnan(plain)) return from_bits<T>(Format::canonical_nan);
  const std::uint64_t plain_sign = std::signbit(plain) ? Format::sign : 0;
  if (std::isinf(plain)) return from_bits<T>(plain_sign | Format::infinity);
  for (const T value : values) total.add(as_long_double(value));
  if (total.compare(0) == 0) return from_bits<T>(plain == 0 ? plain_sign : 0);

  const long double sign = total.compare(0) < 0 ? -1 : 1;
  const auto size = [](std::uint64_t bits) {
    return bits == Format::infinity ? std::ldexp(1.0L, 1 << (Format::exponent_bits - 1))
                                    : as_long_double(from_bits<T>(bits));
  };
  std::uint64_t low = 0;
  for (std::uint64_t high = Format::infinity; low < high;) {
    const std::uint64_t middle = low + (high - low) / 2;
    const long double excess = sign * total.compare(sign * (size(middle) + size(middle + 1)) / 2);
    if (excess > 0 || (excess == 0 && middle % 2 == 1)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return from_bits<T>(sign < 0 ? low | Format::sign : low);
}

}  // namespace allfold::testing
