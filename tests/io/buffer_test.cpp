#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>

#include "allfold/compress.hpp"
#include "compress/buffer_header.hpp"
#include "support/expect_error.hpp"
#include "support/guarded_memory.hpp"

namespace allfold {
namespace {

using testing::fails_with;
using Packed = std::vector<std::byte>;

template <class T>
Packed packed(const std::vector<T>& values, const CompressOptions& options) {
  const testing::GuardedMemory room{max_compressed_size<T>(values.size())};
  const auto used = room.bytes().first(compress(std::span{values}, room.bytes(), options));
  return {used.begin(), used.end()};
}

template <class T>
std::vector<T> unpacked(std::span<const std::byte> buffer) {
  std::vector<T> values(inspect(buffer).count);
  decompress(buffer, std::span{values});
  return values;
}

Packed added(const Packed& left, const Packed& right) {
  const testing::GuardedMemory room{max_sum_size(inspect(left))};
  const auto used = room.bytes().first(add_compressed(left, right, room.bytes()));
  return {used.begin(), used.end()};
}

std::vector<float> wave(std::size_t count, float phase = 0) {
  std::vector<float> values(count);
  for (float& value : values) value = 50 * std::sin(phase += 0.01F);
  return values;
}

template <class T>
void expect_noise_to_fit_and_return() {
  std::mt19937 random{1};
  for (const std::size_t count : {0, 1, 2, 3, 17, 4095, 4096, 4097, 9001}) {
    std::vector<T> values(count);
    const auto bytes = std::as_writable_bytes(std::span{values});
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
    EXPECT_LE(max_compressed_size<T>(count) * 100, bytes.size() * 101 + 6400);
    const Packed buffer = packed(values, {.error_bound = 0});
    EXPECT_EQ(buffer, packed(values, {.error_bound = 0, .threads = 3}));
    const std::vector<T> back = unpacked<T>(buffer);
    EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span{back}), bytes));
  }
}

TEST(CompressedBuffer, NoiseFitsTheStatedSizeAndReturnsExactlyAtBoundZero) {
  expect_noise_to_fit_and_return<Float16>();
  expect_noise_to_fit_and_return<BFloat16>();
  expect_noise_to_fit_and_return<float>();
  expect_noise_to_fit_and_return<double>();
}

TEST(CompressedBuffer, RelativeBoundIgnoresFillValuesAndInfinities) {
  const std::vector<double> values{1e35, 10, INFINITY, 12.3456, NAN, 14};
  const Packed buffer = packed(values, {.relative_bound = 0.125, .fill = 1e35});
  const CompressedInfo info = inspect(buffer);
  EXPECT_LE(info.error_bound, 0.5);
  EXPECT_GT(info.error_bound, 0.49999);
  EXPECT_EQ(info.fill, 1e35);
  EXPECT_EQ(info.size, buffer.size());
  EXPECT_EQ(unpacked<double>(buffer)[0], 1e35);
  EXPECT_NEAR(unpacked<double>(buffer)[3], values[3], 0.5);
  const std::vector<double> widest{-1.7e308, 1.7e308};
  EXPECT_NEAR(inspect(packed(widest, {.relative_bound = 0.1})).error_bound, 3.4e307, 1e300);
}

TEST(CompressedBuffer, RelativeBoundLeavesOutWhatLooksLikeAFillValue) {
  const std::vector<float> sea{3, 0, 30, 12, 29, 1, 2, 28, 27};
  const auto with_sea = [&](std::vector<float> values) {
    values.insert(values.end(), sea.begin(), sea.end());
    return values;
  };
  const std::pair<std::vector<float>, double> cases[] = {
      {sea, 30},
      {with_sea({-1e34F}), 30},
      {with_sea({9.96921e36F, 1e20F, 1e20F}), 30},
      {with_sea({-9999, 9999}), 30},
      {with_sea({-9999, -9998, -8888, 1e35F}), 30},
      {with_sea({-99}), 30},
      {with_sea({-98}), 128},
      {with_sea({-999, 3000, 2000, 1000, 500}), 3000},
      {{0, 271, 280, 290, 301}, 30},
      {{0, 1, 0, 1}, 1},
      {{-1e34F, 5, 5}, 0},
      {{-1e34F, 0, 1}, 1},
  };
  for (const auto& [values, range] : cases) {
    const double bound = inspect(packed(values, {.relative_bound = 0.5})).error_bound;
    EXPECT_LE(bound, range / 2) << values.front();
    EXPECT_NEAR(bound, range / 2, 1e-9) << values.front();
  }
}

TEST(CompressedBuffer, SumKeepsTheBoundEndToEnd) {
  const CompressOptions options{.error_bound = 0.01, .fill = -999, .operands = 3};
  std::array inputs{wave(5000), wave(5000, 1), wave(5000, 2)};
  inputs[1][0] = -999;
  const Packed third = packed(inputs[2], options);
  const Packed total = added(added(packed(inputs[0], options), packed(inputs[1], options)), third);
  EXPECT_EQ(inspect(total).summed, 3);
  const std::vector<float> sums = unpacked<float>(total);
  EXPECT_EQ(sums[0], -999);
  for (std::size_t at = 1; at < sums.size(); ++at) {
    ASSERT_NEAR(sums[at], double{inputs[0][at]} + inputs[1][at] + inputs[2][at], 0.01 + 0x1p-17);
  }
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_argument, "a sum of 4 buffers", [&] { added(total, third); }));
  EXPECT_TRUE(fails_with(ErrorCode::mismatch,
                         "right has 5000 values of float32 with error_bound 0.5",
                         [&] { added(third, packed(inputs[0], {.error_bound = 0.5})); }));
  Packed small(max_sum_size(inspect(third)) - 1);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_buffer, "max_sum_size is",
                         [&] { add_compressed(third, third, small); }));
}

TEST(CompressedBuffer, BadArgumentsAreNamed) {
  std::vector<float> values = wave(100);
  const std::pair<CompressOptions, const char*> cases[] = {
      {{.error_bound = -1}, "compress: error_bound is -1"},
      {{.relative_bound = NAN}, "relative_bound is nan"},
      {{}, "exactly one"},
      {{.error_bound = 1, .relative_bound = 1}, "exactly one"},
      {{.relative_bound = 1, .operands = 2}, "need one error_bound"},
      {{.error_bound = 1, .operands = 1 << 24}, "operands is 16777216"},
      {{.error_bound = 1, .threads = 0}, "threads is 0"},
  };
  for (const auto& one : cases) {
    EXPECT_TRUE(
        fails_with(ErrorCode::invalid_argument, one.second, [&] { packed(values, one.first); }));
  }
  Packed room(467);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_buffer,
                         "out has 467 bytes, but max_compressed_size is 468",
                         [&] { compress(std::span{values}, room, {.error_bound = 1}); }));
  EXPECT_EQ(room, Packed(467));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_buffer, "overlaps", [&] {
    compress(room.data() + 8, 4, Scalar::float32, room, {.error_bound = 1});
  }));
  const Packed buffer = packed(values, {.error_bound = 1});
  EXPECT_TRUE(fails_with(ErrorCode::invalid_type, "of float32", [&] { unpacked<double>(buffer); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_count, "the output is 99",
                         [&] { decompress(buffer, std::span{values}.first(99)); }));
}

TEST(CompressedBuffer, EveryCutAndEveryAlteredByteIsRefused) {
  const Packed whole = packed(wave(100), {.error_bound = 0.01});
  for (std::size_t at = 0; at < whole.size(); ++at) {
    const Packed cut{whole.begin(), whole.begin() + static_cast<std::ptrdiff_t>(at)};
    EXPECT_TRUE(fails_with(ErrorCode::io, "truncated", [&] { unpacked<float>(cut); }));
    Packed altered = whole;
    altered[at] ^= std::byte{2};
    const char* words = at < 3 ? "not a buffer" : at == 3 ? "format version 3" : "damaged";
    EXPECT_TRUE(fails_with(ErrorCode::io, words, [&] { unpacked<float>(altered); })) << at;
  }
}

TEST(CompressedBuffer, HugeCountIsRefusedBeforeAnyoneAllocatesForIt) {
  const auto header = compression::format_header(
      {{.type = Scalar::float64, .count = std::size_t{1} << 42, .size = 48}});
  EXPECT_TRUE(fails_with(ErrorCode::io, "which 0 bytes cannot hold", [&] { inspect(header); }));
}

}  // namespace
}  // namespace allfold
