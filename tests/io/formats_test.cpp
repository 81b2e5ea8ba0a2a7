#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cmath>
#include <random>

#include "allfold/compress.hpp"
#include "hostile_input.hpp"
#include "io/afz_reader.hpp"
#include "io/afz_writer.hpp"
#include "support/expect_error.hpp"

namespace allfold::io {
namespace {

using testing::read_whole;
using testing::resealed;

const std::string golden_folder = ALLFOLD_GOLDEN_FOLDER "/";

std::string bytes_in(const std::string& path) {
  const File file = File::open_to_read(path);
  return file.first_bytes(file.size());
}

/// Every value is exact, so that no machine computes another.
template <class T>
std::vector<T> golden_values() {
  std::vector<T> values(4200);
  for (std::size_t at = 0; at < values.size(); ++at) {
    values[at] = at % 1000 < 200 ? -999 : static_cast<T>(at * at % 50000) / 4096;
  }
  values[300] = 0x1p100;
  return values;
}

template <class T>
void expect_golden_values(std::span<const T> values, double bound) {
  const std::vector<T> expected = golden_values<T>();
  ASSERT_EQ(values.size(), expected.size());
  for (std::size_t at = 0; at < values.size(); ++at) {
    ASSERT_NEAR(values[at], expected[at], expected[at] == -999 ? 0 : bound) << at;
  }
}

TEST(GoldenFiles, AfzVersion1IsWrittenAndRead) {
  const AfzHeader header{{Scalar::float32, {60, 70}, Order::fortran}, 0.05, -999, Count{4096}};
  const std::string golden = golden_folder + "version1.afz";
  const std::string fresh = ::testing::TempDir() + fmt::format("allfold-{}.afz", getpid());
  const std::vector<float> values = golden_values<float>();
  AfzWriter writer{fresh, header};
  writer.append(std::as_bytes(std::span{values}.first(7)));
  writer.append(std::as_bytes(std::span{values}.subspan(7)));
  writer.publish();
  ASSERT_TRUE(bytes_in(fresh) == bytes_in(golden)) << "see " << fresh;
  std::filesystem::remove(fresh);

  AfzReader reader{golden, File::open_to_read(golden)};
  ASSERT_EQ(reader.info(), header.array);
  Cells cells{Scalar::float32, Count{values.size()}};
  reader.read({{0, 0}, {60, 70}}, cells.bytes());
  expect_golden_values<float>(cells.as<float>(), 0.05);
}

// The bytes that it is written as depend on the release of zstd.
TEST(GoldenFiles, AfzVersion2IsRead) {
  const std::string golden = golden_folder + "version2.afz";
  AfzReader reader{golden, File::open_to_read(golden)};
  ASSERT_TRUE(reader.header().is_compact);
  ASSERT_EQ(reader.info(), (ArrayInfo{Scalar::float32, {60, 70}, Order::fortran}));
  Cells cells{Scalar::float32, cell_count(reader.info().shape)};
  reader.read({{0, 0}, {60, 70}}, cells.bytes());
  expect_golden_values<float>(cells.as<float>(), 0.05);
}

TEST(GoldenFiles, BufferVersion1IsWrittenAndRead) {
  const std::string golden = bytes_in(golden_folder + "version1.buffer");
  std::vector<double> values = golden_values<double>();
  std::string fresh(max_compressed_size<double>(values.size()), '\0');
  fresh.resize(compress(std::span{values}, std::as_writable_bytes(std::span{fresh}),
                        {.error_bound = 0.1, .fill = -999, .operands = 2}));
  EXPECT_TRUE(fresh == golden);
  values.assign(values.size(), 0);
  decompress(std::as_bytes(std::span{golden}), std::span{values});
  expect_golden_values<double>(values, 0.05);
}

TEST(AfzFile, EveryCutAndEveryAlteredByteIsRefused) {
  const std::string whole = bytes_in(golden_folder + "version1.afz");
  ASSERT_TRUE(read_whole(whole));
  for (std::size_t at = 0; at < whole.size(); at += at < 128 ? 1 : 37) {
    std::string altered = whole;
    altered[at] ^= 1;
    EXPECT_FALSE(read_whole(altered)) << at;
    EXPECT_FALSE(read_whole(whole.substr(0, at))) << at;
  }
  EXPECT_FALSE(read_whole(whole + '\0'));
}

TEST(AfzFile, HugeClaimsAreRefusedOnOpening) {
  const std::pair<AfzHeader, const char*> cases[] = {
      {{{Scalar::float64, {1ULL << 50}}}, "cannot hold an array of shape"},
      {{{Scalar::float64, {1ULL << 40, 1ULL << 40}}}, "too large"},
      {{{Scalar::float64, {1}}, 0, {}, Count{1ULL << 40}}, "header is damaged"},
      {{{Scalar::float64, {}}, 0, {}, Count{0}}, "header is damaged"},
  };
  for (const auto& one : cases) {
    File file{memfd_create("header", 0)};
    file.write(Bytes{0}, format_afz_header(one.first));
    EXPECT_TRUE(
        testing::fails_with(ErrorCode::io, one.second, [&] { AfzReader{"", std::move(file)}; }));
  }
}

TEST(Readers, SurviveSeededMutations) {
  std::mt19937 random{1};
  for (const char* name : {"version1.afz", "version2.afz", "version1.buffer", "small.npy"}) {
    const std::string whole = bytes_in(golden_folder + name);
    ASSERT_EQ(resealed(whole), whole);
    constexpr int trials = 1000;
    int accepted = 0;
    for (int trial = 0; trial < trials; ++trial) {
      std::string bytes = whole;
      for (auto edits = 1 + random() % 3; edits > 0; --edits) {
        const std::size_t at = random() % (trial % 2 == 0 ? 128 : bytes.size());
        bytes[at] = trial % 3 == 0 ? whole[random() % 128] : static_cast<char>(random());
      }
      if (trial % 10 == 0) bytes.resize(random() % (2 * bytes.size()));
      accepted += static_cast<int>(read_whole(resealed(bytes)));
    }
    // Both show that the damage got past the checksums.
    EXPECT_GT(accepted, 0) << name;
    EXPECT_LT(accepted, trials) << name;
  }
}

}  // namespace
}  // namespace allfold::io
