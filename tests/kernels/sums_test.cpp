#include <gtest/gtest.h>

#include <algorithm>
#include <cfenv>
#include <cstring>

#include "kernels/binned_sum.hpp"
#include "kernels/exact_sum.hpp"
#include "kernels/storage.hpp"
#include "kernels/target.hpp"
#include "support/exact_reference.hpp"
#include "support/guarded_memory.hpp"

namespace allfold::testing {
namespace {

using namespace kernels;

class Sums : public ::testing::TestWithParam<std::string_view> {
 protected:
  const KernelSet& tested = kernels_for(GetParam());
  Random random{1};
};

INSTANTIATE_TEST_SUITE_P(Kernels, Sums, ::testing::ValuesIn(available_targets()),
                         [](const auto& target) { return std::string{target.param}; });

using Array = std::vector<std::byte>;

/// The array ends just before a guard page, and the output one byte earlier, so it is misaligned.
Array converted(ConvertKernel kernel, std::span<const std::byte> from, std::size_t count,
                std::size_t size) {
  const GuardedMemory input{from.size()};
  const GuardedMemory output{count * size + 1};
  std::ranges::copy(from, input.bytes().begin());
  output.bytes().back() = std::byte{0x5a};
  kernel(input.bytes().data(), output.bytes().data(), count);
  EXPECT_EQ(output.bytes().back(), std::byte{0x5a});
  return {output.bytes().begin(), output.bytes().end() - 1};
}

/// Sums each column in a random order and grouping.
template <class T>
std::vector<T> binned_sums(const KernelSet& set, Random& random,
                           const std::vector<std::vector<T>>& columns) {
  const auto& sums = set.sums().of(element_of<T>.value);
  const std::size_t count = columns.size();
  const std::size_t wire_size = sizeof(binned::Limbs<binned::limb_count<T>>);
  std::vector<Array> operands;
  for (std::size_t index = 0; index < columns[0].size(); ++index) {
    std::vector<T> row(count);
    std::ranges::transform(columns, row.begin(), [&](const auto& column) { return column[index]; });
    operands.push_back(converted(sums.to_bins, std::as_bytes(std::span{row}), count, wire_size));
    // Ranks with different CPUs must speak one protocol.
    Array plain(count * wire_size);
    kernels_for("reference")
        .sums()
        .of(element_of<T>.value)
        .to_bins(std::as_bytes(std::span{row}).data(), plain.data(), count);
    EXPECT_TRUE(operands.back() == plain);
  }
  for (; operands.size() > 1; operands.pop_back()) {
    std::ranges::shuffle(operands, random);
    sums.add_bins(operands.back().data(), operands[0].data(), operands[0].data(), count);
  }
  std::vector<T> results(count);
  std::memcpy(results.data(), converted(sums.from_bins, operands[0], count, sizeof(T)).data(),
              count * sizeof(T));
  return results;
}

template <class T>
void check_binned_sums(const KernelSet& set, Random& random) {
  // Operands that lie within so many binary places of each other lose nothing.
  const int lossless = (std::same_as<T, double> ? 72 : 36) - FloatFormat<T>::fraction_bits;
  for (int round = 0; round < 24; ++round) {
    const int spread = round % 2 == 0 ? lossless : 200;
    const auto operands = draw<std::size_t>(random, 1, 9);
    std::vector<std::vector<T>> columns(draw<std::size_t>(random, 1, round == 0 ? 600 : 70));
    for (auto& column : columns) column = awkward_floats<T>(random, operands, spread);
    const std::vector<T> results = binned_sums(set, random, columns);
    const std::vector<T> again = binned_sums(kernels_for("reference"), random, columns);
    for (std::size_t at = 0; at < columns.size(); ++at) {
      ASSERT_EQ(bits_of(results[at]), bits_of(again[at]));
      if (spread != lossless) continue;
      ASSERT_EQ(bits_of(results[at]), bits_of(exact_sum_of(columns[at])));
    }
  }
}

TEST_P(Sums, BinnedSumsIgnoreOrderAndRoundNearOperandsCorrectly) {
  check_binned_sums<Float16>(tested, random);
  check_binned_sums<BFloat16>(tested, random);
  check_binned_sums<float>(tested, random);
  check_binned_sums<double>(tested, random);
}

template <class T>
void check_sums_at_once(const KernelSet& set, Random& random) {
  const int lossless = (std::same_as<T, double> ? 72 : 36) - FloatFormat<T>::fraction_bits;
  for (int round = 0; round < 150; ++round) {
    const int operands = round == 0 ? most_operands_at_once : draw(random, 3, 9);
    std::vector<std::vector<T>> columns(draw<std::size_t>(random, 8, 50));
    // Whole vectors must lie on each side of the limit for the short way, with ties and zeros.
    const int top =
        draw(random, std::numeric_limits<T>::min_exponent, std::numeric_limits<T>::max_exponent);
    for (auto& column : columns) {
      column = awkward_floats<T>(random, operands, 200);
      if (round % 5 == 4) continue;
      const bool is_empty = draw(random, 0, 9) == 0;
      for (T& value : column) {
        const int bits = draw(random, 0, 1) == 0 ? 2 : FloatFormat<T>::fraction_bits;
        const T fraction = std::ldexp(static_cast<T>(draw(random, 0L, (1L << bits) - 1)), -bits);
        const int drop = draw(random, 0, 1) * (lossless - 2 + round % 5);
        value = is_empty ? 0 : std::ldexp(1 + fraction, top - 1 - drop);
        if (draw(random, 0, 3) != 0) value = -value;
      }
    }
    std::vector<std::unique_ptr<GuardedMemory>> rows;
    std::vector<const std::byte*> starts;
    for (int index = 0; index < operands; ++index) {
      std::byte* row =
          rows.emplace_back(std::make_unique<GuardedMemory>(columns.size() * sizeof(T)))
              ->bytes()
              .data();
      for (std::size_t at = 0; at < columns.size(); ++at)
        store(columns[at][index], row + at * sizeof(T));
      starts.push_back(row);
    }
    const std::span out = rows[1]->bytes();
    set.sums().of(element_of<T>.value).add_all(starts, out.data(), columns.size());
    const std::vector<T> expected = binned_sums(kernels_for("reference"), random, columns);
    ASSERT_TRUE(std::ranges::equal(out, std::as_bytes(std::span{expected})))
        << "in round " << round;
  }
}

TEST_P(Sums, AddingAllOperandsAtOnceGivesTheBitsOfTheBins) {
  check_sums_at_once<float>(tested, random);
  check_sums_at_once<double>(tested, random);
}

template <class T>
void check_error_bound(const KernelSet& set, Random& random, int kept_bits) {
  std::vector<std::vector<T>> columns(200);
  for (auto& column : columns) {
    const T large = std::ldexp(T{1}, draw(random, -20, 100));
    column = {large, -large, std::ldexp(large / 3, -draw(random, 0, 90))};
  }
  const std::vector<T> results = binned_sums(set, random, columns);
  for (std::size_t at = 0; at < columns.size(); ++at) {
    ASSERT_LT(std::abs(results[at] - columns[at][2]), std::ldexp(columns[at][0], -kept_bits));
  }
}

TEST_P(Sums, ASmallOperandLosesNoMoreThanTheBound) {
  check_error_bound<float>(tested, random, 36);
  check_error_bound<double>(tested, random, 72);
}

TEST_P(Sums, BinsHoldTheStatedNumberOfOperands) {
  const auto& sums = tested.sums().of(Scalar::float64);
  std::vector<double> values(2000);
  for (int at = 0; at < 2000; ++at)
    values[at] = std::ldexp(0x1p53 - 1, at - 1074) * (at % 7 < 3 ? -1 : 1);
  Array bins = converted(sums.to_bins, std::as_bytes(std::span{values}), values.size(), 24);
  for (int operands = 1; operands < binned::max_operands; operands *= 2) {
    sums.add_bins(bins.data(), bins.data(), bins.data(), values.size());
  }
  for (double& value : values) value *= binned::max_operands;
  EXPECT_TRUE(std::ranges::equal(converted(sums.from_bins, bins, values.size(), sizeof(double)),
                                 std::as_bytes(std::span{values})));
}

template <class T>
void check_pairs(const KernelSet& set, Random& random) {
  const std::vector<T> left = awkward_floats<T>(random, 301, 40, 4);
  std::vector<T> right = left;
  std::ranges::shuffle(right, random);
  std::vector<T> out(left.size());
  set.sums()
      .of(element_of<T>.value)
      .add_pair(std::as_bytes(std::span{left}).data(), std::as_bytes(std::span{right}).data(),
                std::as_writable_bytes(std::span{out}).data(), out.size());
  for (std::size_t at = 0; at < out.size(); ++at) {
    ASSERT_EQ(bits_of(out[at]), bits_of(exact_sum_of<T>({left[at], right[at]})));
  }
}

TEST_P(Sums, PairsAreCorrectlyRoundedWithOneNan) {
  check_pairs<Float16>(tested, random);
  check_pairs<BFloat16>(tested, random);
  check_pairs<float>(tested, random);
  check_pairs<double>(tested, random);
}

template <class T>
void check_widening(const KernelSet& set) {
  const auto& sums = set.sums().of(element_of<T>.value);
  std::vector<T> numbers;
  std::vector<float> floats;
  for (std::uint64_t bits = 0; bits <= 0xffff; ++bits) {
    if ((bits & 0x7fff) > FloatFormat<T>::infinity) continue;
    numbers.push_back(from_bits<T>(bits));
    floats.push_back(static_cast<float>(numbers.back()));
  }
  const Array wide = converted(sums.widen, std::as_bytes(std::span{numbers}), numbers.size(), 4);
  EXPECT_EQ(std::memcmp(wide.data(), floats.data(), wide.size()), 0);
  const Array narrow = converted(sums.narrow, wide, numbers.size(), 2);
  EXPECT_EQ(std::memcmp(narrow.data(), numbers.data(), narrow.size()), 0);
}

TEST_P(Sums, Every16BitNumberSurvivesWidening) {
  check_widening<Float16>(tested);
  check_widening<BFloat16>(tested);
}

template <class T>
void check_exact_sums(const KernelSet& set, Random& random, int rounding = FE_TONEAREST) {
  for (int round = 0; round < 60; ++round) {
    const auto count = draw<std::size_t>(random, 0, round % 6 == 0 ? 2500 : 20);
    const std::vector<T> values =
        awkward_floats<T>(random, count, 1 << draw(random, 0, 11), 8 * count);
    const auto cut = draw<std::size_t>(random, 0, count);
    ExactSum first{set};
    ExactSum second{set};
    std::fesetround(rounding);
    first.add(std::span{values}.first(cut));
    second.add(std::span{values}.subspan(cut));
    std::ranges::transform(first.words(), second.words(), first.words().begin(), std::plus{});
    const T result = first.rounded<T>();
    std::fesetround(FE_TONEAREST);
    ASSERT_EQ(bits_of(result), bits_of(exact_sum_of(values))) << "in round " << round;
  }
}

TEST_P(Sums, AnExactSumIsCorrectlyRoundedAtAnySplit) {
  check_exact_sums<float>(tested, random);
  check_exact_sums<double>(tested, random);
  check_exact_sums<double>(tested, random, FE_UPWARD);
}

TEST_P(Sums, AnExactSumKeepsWhatCancellationUncovers) {
  for (const int spread : {10, 90, 250, 2000}) {
    std::vector<double> values = awkward_floats<double>(random, 1500, spread, 0);
    for (std::size_t at = 0; at < 1500; ++at) values.push_back(-values[at]);
    values.push_back(0x3p-1074);
    std::ranges::shuffle(values, random);
    ExactSum total{tested};
    total.add(values);
    EXPECT_EQ(total.rounded<double>(), 0x3p-1074);
  }
}

}  // namespace
}  // namespace allfold::testing
