#include <cmath>
#include <fstream>
#include <iterator>
#include <vector>

#include "allfold/compress.hpp"
#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

constexpr std::array<std::size_t, 3> shape{5, 30, 31};

/// Exact in every floating-point environment.
template <class T>
std::vector<T> ridges() {
  std::vector<T> values(shape[0] * shape[1] * shape[2]);
  for (std::size_t at = 0; at < values.size(); ++at) {
    const std::size_t height =
        (at % 31 * 7 % 11 + 3) * (at / 31 % 30 + 40 + at / 930) + at * at % 3;
    values[at] = at % 400 < 9 ? -999 : static_cast<T>(height) / 64;
  }
  return values;
}

template <class T>
void expect_read(const std::string& name, double bound) {
  std::ifstream file{ALLFOLD_GOLDEN_FOLDER "/" + name, std::ios::binary};
  const std::string bytes{std::istreambuf_iterator{file}, {}};
  const std::vector<T> expected = ridges<T>();
  std::vector<T> values(expected.size());
  decompress(std::as_bytes(std::span{bytes}), std::span{values});
  for (std::size_t at = 0; at < values.size(); ++at)
    ASSERT_NEAR(values[at], expected[at], expected[at] == -999 ? 0 : bound) << name << " " << at;
}

// What is written may change with zstd's version.
TEST(GoldenFiles, BufferVersion2IsRead) {
  expect_read<float>("version2-lossy.buffer", 0.01);
  expect_read<float>("version2-lossless.buffer", 0);
  expect_read<double>("version2-wide.buffer", 1e-9);
}

TEST(CompactBuffer, RefusesWhatItCannotDo) {
  const std::vector<float> values = ridges<float>();
  std::vector<std::byte> buffer(max_compressed_size<float>(values.size()));
  std::vector<std::byte> total(2 * buffer.size());
  CompressOptions options{.error_bound = 0.01, .compact = true, .shape = shape};
  compress(std::span{values}, buffer, options);
  EXPECT_TRUE(inspect(buffer).is_compact);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "compact",
                         [&] { add_compressed(buffer, buffer, total); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_count, "shape",
                         [&] { compress(std::span{values}.first(9), buffer, options); }));
  options.operands = 2;
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "compact",
                         [&] { compress(std::span{values}, buffer, options); }));
}

}  // namespace
}  // namespace allfold::testing
