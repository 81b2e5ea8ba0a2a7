#include "codec/compact/compact.hpp"

#include <cmath>

#include "core/scalar_table.hpp"
#include "fields.hpp"
#include "hostile_streams.hpp"
#include "support/expect_error.hpp"
#include "support/guarded_memory.hpp"

namespace allfold::testing {
namespace {

struct Field {
  codec::Grid grid;
  std::vector<std::size_t> shape;
  std::size_t count = 1;
  ByteVector values;

  [[nodiscard]] ByteVector encode(const ByteVector& given, std::string_view target = "auto",
                                  int threads = 1) const {
    const GuardedMemory in{given.size()};
    const GuardedMemory out{codec::max_compact_size(grid.scalar, Count{count}).value()};
    std::ranges::copy(given, in.bytes().begin());
    const auto stream = out.bytes().first(
        encode_compact(grid, codec::Lags::of(shape), in.bytes(), out.bytes(), threads, target)
            .value());
    return {stream.begin(), stream.end()};
  }
  [[nodiscard]] ByteVector decode(const ByteVector& stream, std::string_view target = "auto",
                                  int threads = 1) const {
    const GuardedMemory in{stream.size()};
    const GuardedMemory out{values.size()};
    std::ranges::copy(stream, in.bytes().begin());
    decode_compact(grid, in.bytes(), out.bytes(), threads, target);
    return {out.bytes().begin(), out.bytes().end()};
  }
};

Field any_field(Random& random, int round) {
  Field field{random_grid(random, real_scalars.at(round % 4))};
  field.grid.operands = 1;
  for (int axes = draw(random, 1, 3); axes != 0; --axes) {
    field.shape.push_back(draw(random, 1, axes == 1 ? 90 : 12));
    field.count *= field.shape.back();
  }
  field.values = random_field(random, field.grid, field.count);
  return field;
}

Field waves(std::vector<std::size_t> shape, double bound) {
  Field field{{Scalar::float32, bound}, std::move(shape)};
  for (const std::size_t length : field.shape) field.count *= length;
  std::vector<double> numbers(field.count);
  for (std::size_t at = 0; at < field.count; ++at) {
    const auto column = static_cast<double>(at % field.shape.back());
    const std::size_t row = at / field.shape.back();
    numbers[at] = std::sin(column * column) * std::cos(static_cast<double>(row) / 40);
  }
  field.values = store_as(Scalar::float32, numbers);
  return field;
}

void expect_promises(const Field& field, const ByteVector& original, const ByteVector& decoded) {
  const Scalar scalar = field.grid.scalar;
  const std::vector<double> before = load_as(scalar, original);
  const std::vector<double> after = load_as(scalar, decoded);
  const double fill = load_as(scalar, store_as(scalar, {field.grid.fill.value_or(NAN)}))[0];
  const std::size_t size = traits_of(scalar).size;
  double least = INFINITY;
  double most = -least;
  for (const double value : before) {
    if (!std::isfinite(value)) continue;
    least = std::min(least, value);
    most = std::max(most, value);
  }
  for (std::size_t at = 0; at < field.count; ++at) {
    if (std::memcmp(&original[at * size], &decoded[at * size], size) == 0) continue;
    const bool is_fill = before[at] == fill && std::signbit(before[at]) == std::signbit(fill);
    ASSERT_TRUE(std::isfinite(before[at]) && field.grid.bound != 0 && !is_fill) << at;
    ASSERT_LE(std::abs(static_cast<long double>(after[at]) - before[at]), field.grid.bound) << at;
    ASSERT_TRUE(after[at] >= least && after[at] <= most) << at;
    ASSERT_TRUE(after[at] != fill || before[at] == fill) << at;
  }
}

TEST(CompactStream, KeepsItsPromisesWithTheSameBytesOnEveryTarget) {
  Random random{1};
  for (int round = 0; round < 400; ++round) {
    SCOPED_TRACE(round);
    const Field field = any_field(random, round);
    const ByteVector stream = field.encode(field.values);
    const ByteVector decoded = field.decode(stream);
    ASSERT_NO_FATAL_FAILURE(expect_promises(field, field.values, decoded));
    for (const std::string_view target : kernels::available_targets()) {
      ASSERT_TRUE(field.encode(field.values, target) == stream) << target;
      ASSERT_TRUE(field.decode(stream, target) == decoded) << target;
    }
  }
}

TEST(CompactStream, AddsNoErrorWhenPartsAreRewritten) {
  Random random{2};
  for (int round = 0; round < 300; ++round) {
    SCOPED_TRACE(round);
    const Field field = any_field(random, round);
    const std::size_t size = traits_of(field.grid.scalar).size;
    ByteVector written = field.values;
    ByteVector stored = written;
    for (int turn = 0; turn < 4; ++turn) {
      stored = field.decode(field.encode(stored));
      const std::vector<double> want = load_as(field.grid.scalar, written);
      const std::vector<double> got = load_as(field.grid.scalar, stored);
      for (std::size_t at = 0; at < field.count; ++at) {
        if (!std::isfinite(want[at])) continue;
        ASSERT_LE(std::abs(static_cast<long double>(got[at]) - want[at]), field.grid.bound) << turn;
      }
      const std::size_t first = random() % field.count;
      const ByteVector part = random_field(random, field.grid, random() % (field.count - first));
      for (ByteVector* array : {&written, &stored})
        std::ranges::copy(part, &(*array)[first * size]);
    }
  }
}

TEST(CompactStream, GainsFromTheShape) {
  Field field = waves({200, 300}, 1e-4);
  const std::size_t with_rows = field.encode(field.values).size();
  field.shape = {field.count};
  EXPECT_LT(3 * with_rows / 2, field.encode(field.values).size());
}

TEST(CompactStream, IsTheSameOnSeveralThreads) {
  const Field field = waves({70, 100, 310}, 1e-3);
  const ByteVector stream = field.encode(field.values);
  EXPECT_TRUE(field.encode(field.values, "auto", 2) == stream);
  expect_promises(field, field.values, field.decode(stream, "auto", 2));
}

TEST(CompactStream, IsRefusedOrReadAlikeWhenDamaged) {
  Random random{3};
  std::array<int, 3> verdicts{};
  for (int round = 0; round < 150; ++round) {
    const Field field = any_field(random, round);
    const ByteVector sound = field.encode(field.values);
    EXPECT_TRUE(fails_with(ErrorCode::io, "damaged",
                           [&] { (void)field.decode({sound.begin(), sound.end() - 1}); }));
    const GuardedMemory memory{sound.size()};
    for (int mutant = 0; mutant < 8; ++mutant) {
      std::ranges::copy(sound, memory.bytes().begin());
      const std::size_t span = mutant % 2 == 0 ? sound.size() : std::min(sound.size(), 48UL);
      memory.bytes()[random() % span] ^= static_cast<std::byte>(1 << random() % 8);
      ++verdicts.at(static_cast<int>(try_compact_stream(field.grid, field.count, memory.bytes())));
    }
  }
  EXPECT_GT(verdicts[0], 100);
  EXPECT_GT(verdicts[1], 100);
  EXPECT_EQ(verdicts[2], 0);
}

}  // namespace
}  // namespace allfold::testing
