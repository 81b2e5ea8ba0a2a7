// The golden streams here are version 1 of the format. They must never change.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>

#include "core/scalar_table.hpp"
#include "fields.hpp"

namespace allfold::testing {
namespace {

void expect_golden(const codec::Grid& grid, const std::vector<double>& numbers,
                   std::string golden) {
  std::erase(golden, ' ');
  const GuardedCoder coder{grid};
  const ByteVector values = store_as(grid.scalar, numbers);
  const ByteVector stream = coder.encode(values);
  std::string digits;
  for (const std::byte byte : stream) digits += fmt::format("{:02x}", static_cast<int>(byte));
  EXPECT_EQ(digits, golden);
  EXPECT_EQ(coder.decode(stream, numbers.size()), values);
}

/// The bound that gives a step of 1.
constexpr double unit_bound = 64.0 / 127;

TEST(CodecFormat, HasGoldenIntegers) {
  std::vector<double> numbers{5, 6, 4, 4, 11};
  numbers.resize(20, 3);
  const std::string golden = "18001300 0500000000000000 04 04 100e870000000000 0000";
  expect_golden({Scalar::float32, unit_bound}, numbers, golden);
  expect_golden({Scalar::float64, unit_bound}, numbers, golden);
  expect_golden({Scalar::float16, 2 * unit_bound}, numbers, golden);
  expect_golden({Scalar::bfloat16, 2 * unit_bound}, numbers, golden);

  numbers.assign(16, 32766);
  numbers[0] = -2;
  expect_golden({Scalar::float64, unit_bound}, numbers,
                "30000f00 feffffffffffffff 11 11 0000000001" + std::string(58, '0'));
}

TEST(CodecFormat, HasGoldenMasks) {
  std::vector<double> numbers(64, -999);
  numbers.insert(numbers.end(), 16, INFINITY);
  numbers.insert(numbers.end(), {7, -INFINITY, 7});
  expect_golden({Scalar::float32, unit_bound, -999}, numbers,
                "58005270 0000000000000000 0100000000000000"
                "0200000000000000 0000000000000000 ffff000000000000"
                "0200000000000000 0000000000000000 0000020000000000"
                "0000807f 000080ff 0700000000000000 00 000000");
}

TEST(CodecFormat, HasGoldenRawChunks) {
  expect_golden({Scalar::float32, 0}, {1, -2}, "0c000180 0000803f 000000c0");
  expect_golden({Scalar::float16, 0.1}, {1}, "08000080 003c 0000");
  expect_golden({Scalar::float64, 0.1}, {}, "");
}

TEST(CodecFormat, HasGoldenConstants) {
  const codec::Quantiser single = codec::make_quantiser<float>(1e-3, 3);
  EXPECT_EQ(single.step, 0.000661458333F);
  EXPECT_EQ(single.near, single.step * 0x1p14);
  EXPECT_EQ(single.largest, single.step * 0x1p25);
  EXPECT_EQ(single.tolerance, std::nextafter(1e-3F, 0.0F));
  EXPECT_EQ(codec::make_quantiser<double>(64, 1).largest, 127 * 0x1p42);
  EXPECT_EQ(codec::make_quantiser<Float16>(64, 1).largest, 65504 - 63.5);
}

TEST(CodecSize, IsAtMostAHundredthOverRaw) {
  for (const Scalar scalar : real_scalars) {
    for (std::size_t count = 0; count < 1ULL << 50; count += count < 9000 ? 1 : count / 3) {
      const std::size_t raw = count * traits_of(scalar).size;
      ASSERT_LE(codec::max_stream_size({scalar, 1}, Count{count}).value(), raw + raw / 2000 + 6);
    }
  }
}

TEST(CodecSize, HoldsNoiseOfEveryShortLength) {
  Random random{1};
  for (const Scalar scalar : real_scalars) {
    const GuardedCoder coder{{scalar, 0}};
    ByteVector values;
    for (std::size_t count = 0; count < 140; ++count) {
      const ByteVector stream = coder.encode(values);
      ASSERT_EQ(stream.size(), codec::max_stream_size(coder.grid, Count{count}).value());
      ASSERT_TRUE(coder.decode(stream, count) == values);
      for (int byte = 0; byte < traits_of(scalar).size; ++byte) {
        values.push_back(static_cast<std::byte>(random()));
      }
    }
  }
}

TEST(CodecSize, GrowsLittleWithARaggedMaskNamedOrNot) {
  Random random{2};
  for (const double fill : {1e35, -1e10, double{NAN}}) {
    std::vector<double> numbers(codec::chunk_length);
    for (double& number : numbers) number = random() % 2 == 0 ? fill : 20 + draw(random, 0, 3);
    const ByteVector values = store_as(Scalar::float32, numbers);
    for (const auto name : {std::optional{fill}, std::optional<double>{}}) {
      const GuardedCoder coder{{Scalar::float32, unit_bound, name}};
      // A bit for each place, and 3 bits for half of them.
      EXPECT_LT(8 * coder.encode(values).size(), 3 * numbers.size());
    }
  }
}

}  // namespace
}  // namespace allfold::testing
