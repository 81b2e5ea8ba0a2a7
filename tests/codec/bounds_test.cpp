#include <gtest/gtest.h>

#include <climits>
#include <numeric>
#include <set>

#include "codec/grid.hpp"
#include "core/scalar_table.hpp"
#include "fields.hpp"
#include "kernels/target.hpp"
#include "support/exact_reference.hpp"

namespace allfold::testing {
namespace {

/// In exact arithmetic.
bool is_within(Expansion exact, double result, double bound, long double allowance = 0) {
  exact.add(-result);
  Expansion above = exact;
  above.add(-allowance);
  exact.add(allowance);
  return std::isfinite(result) && above.compare(bound) <= 0 && exact.compare(-bound) >= 0;
}

Expansion exactly(double value) {
  Expansion exact;
  exact.add(value);
  return exact;
}

long double half_ulp(Scalar scalar, long double magnitude) {
  return with_float(scalar, [&]<class T>(T) {
    using Format = kernels::FloatFormat<T>;
    const int exponent = magnitude == 0 ? INT_MIN / 2 : std::ilogb(magnitude);
    return std::ldexp(0.5L, std::max(exponent - Format::fraction_bits, Format::lowest_exponent));
  });
}

std::vector<codec::Kind> kinds_of(const codec::Grid& grid, const ByteVector& values) {
  const codec::Quantiser quantiser = codec::quantiser_of(grid);
  return with_float(grid.scalar, [&]<class T>(T) {
    std::vector<codec::Kind> kinds(values.size() / sizeof(T));
    for (std::size_t at = 0; at < kinds.size(); ++at) {
      kinds[at] = codec::quantise(quantiser, codec::read_at<T>(values.data(), at)).kind;
    }
    return kinds;
  });
}

void expect_round_trip(const codec::Grid& grid, const ByteVector& values) {
  const GuardedCoder coder{grid};
  const std::size_t size = traits_of(grid.scalar).size;
  const ByteVector decoded = coder.decode(coder.encode(values), values.size() / size);
  const std::uint64_t fill = codec::quantiser_of(grid).fill_bits;
  const std::vector<double> before = load_as(grid.scalar, values);
  const std::vector<double> after = load_as(grid.scalar, decoded);
  for (std::size_t at = 0; at < before.size(); ++at) {
    if (std::memcmp(&values[at * size], &decoded[at * size], size) == 0) continue;
    const bool is_fill = grid.fill && std::memcmp(&values[at * size], &fill, size) == 0;
    if (grid.fill && std::isfinite(*grid.fill)) {
      ASSERT_NE(after[at], load_as(grid.scalar, store_as(grid.scalar, {*grid.fill}))[0])
          << before[at] << " became the fill value";
    }
    ASSERT_TRUE(grid.bound != 0 && !is_fill && std::isfinite(before[at]) &&
                is_within(exactly(before[at]), after[at], grid.bound))
        << before[at] << " became " << after[at] << " with the bound " << grid.bound;
  }
}

TEST(CodecRoundTrip, KeepsTheBoundOrTheBits) {
  Random random{1};
  for (int round = 0; round < 240; ++round) {
    const codec::Grid grid = random_grid(random, real_scalars.at(round % 4));
    ASSERT_NO_FATAL_FAILURE(expect_round_trip(grid, random_field(random, grid, random() % 400)));
  }
}

TEST(CodecRoundTrip, KeepsTheBoundForEvery16BitValue) {
  ByteVector values(2 << 16);
  for (std::size_t at = 0; at < 1 << 16; ++at) {
    codec::write_at(static_cast<std::uint16_t>(at), values.data(), at);
  }
  expect_round_trip({Scalar::float16, 47.3}, values);
  expect_round_trip({Scalar::bfloat16, 0.013}, values);
  expect_round_trip({Scalar::float16, 1e-3, 0}, values);
  expect_round_trip({Scalar::bfloat16, 0.4, -99}, values);
}

TEST(CodecRoundTrip, NoNeighbourOfTheFillValueBecomesIt) {
  Random random{4};
  for (int round = 0; round < 200; ++round) {
    GuardedCoder coder{random_grid(random, real_scalars.at(round % 4))};
    codec::Grid& grid = coder.grid;
    grid.fill.reset();
    const ByteVector values = random_field(random, grid, 300);
    // What some value decodes to.
    grid.fill = load_as(grid.scalar, coder.decode(coder.encode(values), 300))[random() % 300];
    ASSERT_NO_FATAL_FAILURE(expect_round_trip(grid, values));
    ASSERT_TRUE(coder.encode(values) == (GuardedCoder{grid, "reference"}.encode(values)));
  }
}

struct Operands {
  std::vector<std::vector<double>> numbers;
  std::vector<std::vector<codec::Kind>> kinds;

  [[nodiscard]] bool has(codec::Kind kind, std::size_t at) const {
    return std::ranges::any_of(kinds, [&](const auto& each) { return each[at] == kind; });
  }
};

void expect_sum_at(const codec::Grid& grid, const Operands& operands, std::size_t at,
                   double result) {
  Expansion exact;
  long double plain = 0;
  long double magnitudes = grid.bound;
  for (const std::vector<double>& numbers : operands.numbers) {
    exact.add(numbers[at]);
    plain += numbers[at];
    magnitudes += std::abs(numbers[at]);
  }
  const auto largest = load_as(grid.scalar, store_as(grid.scalar, {2 * double(magnitudes)}))[0];
  if (!std::isfinite(plain)) {
    ASSERT_FALSE(std::isfinite(result));
  } else if (std::isfinite(largest)) {
    // A sum that equals the fill value was moved off it.
    const codec::Quantiser quantiser = codec::quantiser_of(grid);
    const ByteVector bytes = store_as(grid.scalar, {result});
    const bool is_moved = quantiser.sums_avoid_fill &&
                          std::memcmp(bytes.data(), &quantiser.beside_fill_bits, bytes.size()) == 0;
    if (is_moved) result = load_as(grid.scalar, store_as(grid.scalar, {*grid.fill}))[0];
    const long double allowance =
        operands.has(codec::Kind::exception, at)
            ? half_ulp(grid.scalar, magnitudes * 1.1L) * 1.001L * (operands.kinds.size() - 1)
            : half_ulp(grid.scalar, std::abs(result));
    ASSERT_TRUE(is_within(exact, result, grid.bound, allowance)) << plain << " became " << result;
  }
}

void expect_extreme_at(const codec::Grid& grid, BuiltinOp op, const Operands& operands,
                       std::size_t at, double result) {
  double exact = operands.numbers[0][at];
  for (const std::vector<double>& numbers : operands.numbers) {
    if (std::isnan(numbers[at]) || (op == min ? numbers[at] < exact : numbers[at] > exact)) {
      exact = numbers[at];
    }
  }
  ASSERT_TRUE(std::isnan(exact) ? std::isnan(result)
                                : result == exact || is_within(exactly(exact), result, grid.bound));
}

TEST(CodecCombine, KeepsItsPromiseInAnyOrder) {
  Random random{2};
  constexpr std::size_t count = 150;
  for (int round = 0; round < 160; ++round) {
    SCOPED_TRACE(round);
    const BuiltinOp op = std::array{sum, sum, sum, min, max}.at(round % 5);
    const int terms = draw(random, 2, 6);
    GuardedCoder coder{random_grid(random, real_scalars.at(round % 4))};
    const codec::Grid& grid = coder.grid;
    coder.grid.operands = op == sum ? terms : 1;
    Operands operands;
    std::vector<ByteVector> streams;
    ByteVector values;
    for (int term = 0; term < terms; ++term) {
      // The same values again make the errors pile up.
      if (term == 0 || round % 3 != 0) values = random_field(random, grid, count);
      operands.numbers.push_back(load_as(grid.scalar, values));
      operands.kinds.push_back(kinds_of(grid, values));
      streams.push_back(coder.encode(values));
    }
    const auto reduce = [&] {
      const auto add = [&](const ByteVector& a, const ByteVector& b) {
        return coder.combine(op, a, b, count);
      };
      const auto all = std::accumulate(streams.begin() + 1, streams.end(), streams[0], add);
      return load_as(grid.scalar, coder.decode(all, count));
    };
    const std::vector<double> results = reduce();
    std::ranges::reverse(streams);
    const std::vector<double> reversed = reduce();
    for (std::size_t at = 0; at < count; ++at) {
      if (op != sum || !operands.has(codec::Kind::exception, at)) {
        ASSERT_EQ(kernels::bits_of(results[at]), kernels::bits_of(reversed[at]));
      }
      if (operands.has(codec::Kind::fill, at)) {
        ASSERT_EQ(store_as(grid.scalar, {results[at]}), store_as(grid.scalar, {*grid.fill}));
      } else if (op == sum) {
        ASSERT_NO_FATAL_FAILURE(expect_sum_at(grid, operands, at, results[at]));
      } else {
        ASSERT_NO_FATAL_FAILURE(expect_extreme_at(grid, op, operands, at, results[at]));
      }
    }
  }
}

TEST(CodecCombine, DoesNotWrapWithABillionOperandsAtTheLimit) {
  for (const Scalar scalar : {Scalar::bfloat16, Scalar::float32, Scalar::float64}) {
    const GuardedCoder coder{{scalar, 0x1p30 * 64 / 127, std::nullopt, 1 << 30}};
    const double largest = codec::quantiser_of(coder.grid).largest;
    std::vector<double> numbers(1000, largest);
    for (std::size_t at = 0; at < numbers.size(); at += 2) numbers[at] = -largest;
    const ByteVector values = store_as(scalar, numbers);
    ASSERT_EQ(kinds_of(coder.grid, values), std::vector(1000, codec::Kind::integer));
    ByteVector stream = coder.encode(values);
    for (int doubling = 0; doubling < 30; ++doubling) {
      stream = coder.combine(sum, stream, stream, 1000);
    }
    for (double& number : numbers) number *= 0x1p30;
    EXPECT_EQ(load_as(scalar, coder.decode(stream, 1000)), numbers);
    EXPECT_GT(stream.size(), codec::max_sum_size(coder.grid, Count{1000}).value() * 9 / 10);
  }
}

TEST(CodecCombine, AddsRawChunksAsIntegers) {
  // In float32 arithmetic, 2^24 + 1 + 1 - 2^24 is 0.
  const GuardedCoder coder{{Scalar::float32, 4 * 64.0 / 127, std::nullopt, 4}};
  ByteVector stream = coder.encode(store_as(Scalar::float32, {0x1p24}));
  ASSERT_EQ(codec::read_header(stream.data()).flags, codec::raw_flag);
  for (const double term : {1.0, 1.0, -0x1p24}) {
    stream = coder.combine(sum, stream, coder.encode(store_as(Scalar::float32, {term})), 1);
  }
  EXPECT_EQ(load_as(Scalar::float32, coder.decode(stream, 1)), std::vector{2.0});
}

TEST(CodecCombine, DoesNotTakeAPartialSumForTheFillValue) {
  const GuardedCoder coder{{Scalar::float32, 0, -999, 3}};
  ByteVector stream = coder.encode(store_as(Scalar::float32, {-1000}));
  for (const double term : {1.0, 5.0}) {
    stream = coder.combine_with_values(sum, stream, store_as(Scalar::float32, {term}));
  }
  EXPECT_EQ(load_as(Scalar::float32, coder.decode(stream, 1)), std::vector{-994.0});
}

TEST(CodecCombine, ASumThatEqualsTheFillValueDecodesBesideIt) {
  for (const Scalar scalar : real_scalars) {
    for (const double fill : {0.0, -6.0}) {
      // A step of 1 makes integers of the terms, and a bound of 0 makes exceptions.
      for (const double bound : {128.0 / 127, 0.0}) {
        for (const std::string_view target : kernels::available_targets()) {
          const GuardedCoder coder{{scalar, bound, fill, 2}, target};
          std::vector<double> numbers(256, fill - 2);
          const ByteVector right = coder.encode(store_as(scalar, std::vector(256, 2.0)));
          const ByteVector whole = coder.encode(store_as(scalar, numbers));
          numbers[0] = fill;
          for (const ByteVector& left : {whole, coder.encode(store_as(scalar, numbers))}) {
            const ByteVector fused = coder.decode_combined(sum, left, right, 256);
            ASSERT_TRUE(coder.decode(coder.combine(sum, left, right, 256), 256) == fused);
            const std::vector<double> sums = load_as(scalar, fused);
            EXPECT_EQ(std::ranges::count(sums, fill), left == whole ? 0 : 1);
            EXPECT_LE(std::abs(sums[255] - fill),
                      fill == 0 ? 0x1p-24 : 2 * half_ulp(scalar, std::abs(fill)));
          }
        }
      }
    }
  }
}

TEST(CodecExtremes, AreThoseOfTheSortedValues) {
  Random random{3};
  for (int round = 0; round < 200; ++round) {
    const codec::Grid grid = random_grid(random, real_scalars.at(round % 4));
    const ByteVector values = random_field(random, grid, random() % (round % 3 == 0 ? 9 : 6000));
    const std::vector<double> numbers = load_as(grid.scalar, values);
    const std::vector<codec::Kind> kinds = kinds_of(grid, values);
    std::set<double> sorted;
    for (std::size_t at = 0; at < numbers.size(); ++at) {
      if (kinds[at] != codec::Kind::fill && std::isfinite(numbers[at])) sorted.insert(numbers[at]);
    }
    codec::Extremes expected;
    const std::size_t known = std::min<std::size_t>(codec::Extremes::depth, sorted.size());
    std::copy_n(sorted.begin(), known, expected.lowest);
    std::copy_n(sorted.rbegin(), known, expected.highest);
    for (const std::string_view target : kernels::available_targets()) {
      ASSERT_TRUE(codec::find_extremes(grid.scalar, values, grid.fill, target) == expected)
          << target << ", round " << round;
    }
  }
}

}  // namespace
}  // namespace allfold::testing
