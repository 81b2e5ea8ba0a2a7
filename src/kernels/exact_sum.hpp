#pragma once

#include <array>
#include <concepts>
#include <span>

#include "kernels/kernel_set.hpp"

namespace allfold::kernels {

/// The sum of up to 2^64 floats or doubles without any error: a fixed-point number that is wide
/// enough for them all.
class ExactSum {
 public:
  explicit ExactSum(const KernelSet& kernels = active_kernels()) : kernels_{&kernels.sums()} {}

  void add(std::span<const double> values);
  void add(std::span<const float> values);

  /// The state. Adding up to 2^31 states word by word, as integers, gives the state of their sum.
  [[nodiscard]] std::span<std::int64_t> words();

  /// To nearest, ties to even. It is -0 only if every value was, and any NaN is the canonical one.
  template <std::floating_point T>
  [[nodiscard]] T rounded() const;

 private:
  static constexpr int digit_bits = 32;
  static constexpr std::size_t digit_count = 68;

  /// The words after the digits. Each is positive if such a value was seen. A NaN counts as both
  /// infinities.
  enum Seen : std::uint8_t {
    positive_infinity = digit_count,
    negative_infinity,
    negative_zero,
    other_number,
    word_count
  };

  void add_block(std::span<const double> values);
  template <class T>
  void add_one_by_one(std::span<const T> values);
  /// Adds `integer * 2^(position - 1074)`.
  void add_at(std::int64_t integer, int position);
  /// Brings every digit but the last within 0 and 2^32.
  void carry();
  [[nodiscard]] bool has_bit(int position) const;

  const SumKernels* kernels_;
  std::array<std::int64_t, word_count> words_{};
};

}  // namespace allfold::kernels
