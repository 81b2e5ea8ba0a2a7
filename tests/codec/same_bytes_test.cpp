#include <gtest/gtest.h>

#include "fields.hpp"
#include "kernels/target.hpp"

namespace allfold::testing {
namespace {

using codec::chunk_length;

/// Every call of `tested` gives what `judge` gives, and a fused call what its steps give.
void expect_same_results(const GuardedCoder& judge, const std::vector<GuardedCoder>& tested,
                         BuiltinOp op, const std::array<ByteVector, 2>& values, std::size_t count) {
  const ByteVector left = judge.encode(values[0]);
  const ByteVector right = judge.encode(values[1]);
  const ByteVector decoded = judge.decode(left, count);
  const ByteVector combined = judge.combine(op, left, right, count);
  const ByteVector result = judge.decode(combined, count);
  for (const GuardedCoder& coder : tested) {
    SCOPED_TRACE(coder.target);
    ASSERT_TRUE(coder.encode(values[0]) == left);
    ASSERT_TRUE(coder.decode(left, count) == decoded);
    ASSERT_TRUE(coder.combine(op, right, left, count) == combined);
    ASSERT_TRUE(coder.combine_with_values(op, left, values[1]) == combined);
    ASSERT_TRUE(coder.decode(combined, count) == result);
    ASSERT_TRUE(coder.decode_combined(op, left, right, count) == result);
  }
}

std::vector<GuardedCoder> on_every_target(const codec::Grid& grid) {
  std::vector<GuardedCoder> coders;
  for (const std::string_view target : kernels::available_targets()) {
    coders.push_back({grid, target});
  }
  return coders;
}

TEST(CodecTargets, GiveTheReferenceBytes) {
  Random random{1};
  for (int round = 0; round < 300; ++round) {
    SCOPED_TRACE(round);
    const Scalar scalar = round % 3 == 0 ? Scalar::float32 : real_scalars.at(round % 4);
    codec::Grid grid = random_grid(random, scalar);
    const BuiltinOp op = grid.operands > 1 ? sum : round % 2 == 0 ? min : max;
    const std::size_t count =
        std::array<std::size_t, 4>{random() % 70, random() % 700, random() % 32 * 16,
                                   chunk_length + random() % 2 * 99}[round % 7 % 4];
    const ByteVector first = random_field(random, grid, count);
    const ByteVector second = random() % 4 == 0 ? first : random_field(random, grid, count);
    ASSERT_NO_FATAL_FAILURE(expect_same_results({grid, "reference"}, on_every_target(grid), op,
                                                {first, second}, count));
  }
}

TEST(CodecTargets, AgreeOnEveryWidth) {
  Random random{2};
  const codec::Grid grid{Scalar::float64, 128.0 / 127, std::nullopt, 2};
  for (int bits = 0; bits <= 42; ++bits) {
    SCOPED_TRACE(bits);
    std::vector<double> numbers(272);
    for (double& number : numbers) {
      number = static_cast<double>(static_cast<std::int64_t>(random()) >> (63 - bits));
    }
    numbers[40] = numbers[42] = static_cast<double>(std::int64_t{1} << bits) - bits % 2;
    numbers[41] = -numbers[40];
    const ByteVector values = store_as(grid.scalar, numbers);
    expect_same_results({grid, "reference"}, on_every_target(grid), sum, {values, values}, 272);
    std::fill_n(&numbers[100], 50, -0x1p60);
    const ByteVector masked = store_as(grid.scalar, numbers);
    const codec::Grid with_fill{grid.scalar, grid.bound, -0x1p60, 2};
    expect_same_results({with_fill, "reference"}, on_every_target(with_fill), sum, {masked, masked},
                        272);
  }
}

TEST(CodecThreads, GiveTheSameBytesInExactBuffers) {
  Random random{3};
  const codec::Grid grid{Scalar::bfloat16, 1e-3, -999, 2};
  const std::size_t piece = 3 * chunk_length + 11;
  for (const bool compresses : {true, false}) {
    std::array<ByteVector, 2> values;
    for (ByteVector& field : values) {
      ByteVector part = random_field(random, grid, piece);
      for (std::size_t at = 0; at < piece && !compresses; ++at) {
        codec::write_at(static_cast<std::uint16_t>(random() | 0x6000), part.data(), at);
      }
      for (int copy = 0; copy < 77; ++copy) field.insert(field.end(), part.begin(), part.end());
    }
    const GuardedCoder judge{grid};
    const Bytes most = codec::max_stream_size(grid, Count{77 * piece});
    EXPECT_EQ(judge.encode(values[0]).size() == most.value(), !compresses);
    expect_same_results(judge, {{grid, "auto", 2}, {grid, "auto", 3}, {grid, "auto", 1000}}, sum,
                        values, 77 * piece);
  }
}

TEST(CodecStreams, OfWholeChunksConcatenate) {
  Random random{4};
  const GuardedCoder coder{{Scalar::float32, 1e-3}};
  ByteVector values = random_field(random, coder.grid, chunk_length);
  const ByteVector more = random_field(random, coder.grid, 100);
  ByteVector stream = coder.encode(values);
  std::ranges::copy(coder.encode(more), std::back_inserter(stream));
  values.insert(values.end(), more.begin(), more.end());
  EXPECT_TRUE(coder.encode(values) == stream);
}

}  // namespace
}  // namespace allfold::testing
