#include <cmath>

#include "fields.hpp"
#include "hostile_streams.hpp"
#include "support/expect_error.hpp"
#include "support/guarded_memory.hpp"

namespace allfold::testing {
namespace {

TEST(CodecDamage, IsRefusedOrReadAlikeOnEveryTarget) {
  Random random{1};
  std::array<int, 3> verdicts{};
  for (int round = 0; round < 120; ++round) {
    const codec::Grid grid = random_grid(random, real_scalars.at(round % 4));
    const std::size_t count = round % 15 == 0 ? codec::chunk_length + 40 : 1 + random() % 300;
    const ByteVector sound = GuardedCoder{grid}.encode(random_field(random, grid, count));
    const GuardedMemory memory{sound.size()};
    for (int mutant = 0; mutant < 6; ++mutant) {
      std::ranges::copy(sound, memory.bytes().begin());
      for (int change = draw(random, 1, 3); change != 0; --change) {
        const std::size_t span = mutant % 2 == 0 ? sound.size() : std::min(sound.size(), 48UL);
        memory.bytes()[random() % span] ^= static_cast<std::byte>(1 << random() % 8);
      }
      const BuiltinOp op = std::array{sum, sum, min, max}.at(random() % 4);
      const Verdict verdict = try_stream(grid, op, count, memory.bytes());
      ASSERT_NE(verdict, Verdict::targets_disagree) << round << " " << mutant;
      ++verdicts.at(static_cast<std::size_t>(verdict));
    }
  }
  EXPECT_GT(verdicts[0], 100);
  EXPECT_GT(verdicts[1], 100);
}

TEST(CodecDamage, IsNamed) {
  const GuardedCoder coder{{Scalar::float32, 0.1, -999}};
  std::vector<double> numbers(200, 1);
  numbers[3] = -999;
  numbers[9] = 5;
  const ByteVector sound = coder.encode(store_as(Scalar::float32, numbers));
  const auto refuses = [&](std::string_view words, const ByteVector& stream, std::size_t count) {
    return fails_with(ErrorCode::io, words, [&] { (void)coder.decode(stream, count); });
  };
  const auto with_byte = [&](std::size_t at, int value) {
    ByteVector stream = sound;
    stream.resize(std::max(stream.size(), at + 1));
    stream[at] = static_cast<std::byte>(value);
    return stream;
  };
  for (auto end = sound.begin(); end != sound.end(); ++end) {
    EXPECT_TRUE(refuses("chunk 1 of 1 is cut short", {sound.begin(), end}, 200));
  }
  EXPECT_TRUE(refuses("another number of values", sound, 199));
  EXPECT_TRUE(refuses("1 bytes follow its 200 values", with_byte(sound.size(), 0), 200));
  EXPECT_TRUE(refuses("damaged mask", with_byte(12, 0x80), 200));
  EXPECT_TRUE(refuses("damaged width", with_byte(36, 15), 200));
  EXPECT_TRUE(refuses("disagrees with its contents", with_byte(0, 40), 200));
  EXPECT_TRUE(fails_with(ErrorCode::io, "damaged mask",
                         [&] { (void)GuardedCoder{{Scalar::float32, 0.1}}.decode(sound, 200); }));
}

TEST(CodecDamage, IsNamedAlikeOnSeveralThreads) {
  const std::size_t count = 100 * codec::chunk_length;
  const GuardedCoder coder{{Scalar::float16, 0.1, std::nullopt, 2}, "auto", 3};
  const ByteVector sound = coder.encode(ByteVector(2 * count));
  for (const std::size_t offset : {2, 12}) {
    ByteVector stream = sound;
    for (const std::size_t chunk : {40, 70}) stream[chunk * 16 + offset] ^= std::byte{1};
    EXPECT_TRUE(
        fails_with(ErrorCode::io, "chunk 41 of", [&] { (void)coder.decode(stream, count); }));
    EXPECT_TRUE(fails_with(ErrorCode::io, "chunk 41 of",
                           [&] { (void)coder.combine(sum, sound, stream, count); }));
  }
}

TEST(CodecArguments, AreNamedWhenWrong) {
  using enum ErrorCode;
  const auto refuses = [](ErrorCode code, std::string_view words, const codec::Grid& grid) {
    return fails_with(code, words, [&] { codec::validate(grid); });
  };
  EXPECT_TRUE(refuses(invalid_type, "the type is int32", {Scalar::int32, 1}));
  EXPECT_TRUE(refuses(invalid_argument, "bound is -1", {Scalar::float32, -1}));
  EXPECT_TRUE(refuses(invalid_argument, "bound is nan", {Scalar::float32, NAN}));
  EXPECT_TRUE(refuses(invalid_argument, "bound is inf", {Scalar::float32, INFINITY}));
  EXPECT_TRUE(refuses(invalid_argument, "0 operands", {Scalar::float32, 1, std::nullopt, 0}));
  EXPECT_TRUE(refuses(invalid_argument, "outside the range of float16", {Scalar::float16, 1, 1e9}));

  const codec::Grid grid{Scalar::float32, 1};
  const ByteVector values(40);
  ByteVector out(43, std::byte{7});
  EXPECT_TRUE(fails_with(invalid_buffer, "has 43 bytes", [&] { encode(grid, values, out); }));
  EXPECT_TRUE(fails_with(invalid_buffer, "has 43 bytes",
                         [&] { combine(grid, sum, Count{10}, values, values, out); }));
  EXPECT_TRUE(fails_with(invalid_count, "43 bytes are not", [&] { decode(grid, values, out); }));
  EXPECT_TRUE(fails_with(invalid_op, "sum, min or max",
                         [&] { combine_with_values(grid, prod, values, values, out); }));
  EXPECT_TRUE(fails_with(invalid_argument, "threads is 0", [&] { encode(grid, {}, out, 0); }));
  EXPECT_TRUE(fails_with(overflow, "overflows", [&] { max_stream_size(grid, Count{SIZE_MAX}); }));
  EXPECT_EQ(out, ByteVector(43, std::byte{7}));
}

}  // namespace
}  // namespace allfold::testing
