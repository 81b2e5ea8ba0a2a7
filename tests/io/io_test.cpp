#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>

#include "io/fill_value.hpp"
#include "io/npy_header.hpp"
#include "io/reader.hpp"
#include "io/tiles.hpp"
#include "io/writer.hpp"
#include "support/expect_error.hpp"

namespace allfold::io {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;

std::string npy(const std::string& dictionary, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(dictionary.size());
  length[1] = static_cast<char>(dictionary.size() >> 8);
  return std::string{npy_magic} + version + '\0' + length + dictionary;
}

std::string npy_of(const std::string& descr, const std::string& shape) {
  return npy("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }\n");
}

TEST(NpyHeader, ReadsWhatOtherWritersAndPython2Wrote) {
  for (const char version : {'\1', '\2', '\3'}) {
    for (const char* text :
         {"{'descr': '>i2', 'fortran_order': True, 'shape': (3, 4), }  \n",
          R"({"shape":(3,4,),"fortran_order":True,"descr":">i2"})",
          "{u'descr': u'>i2', u'fortran_order': True, u'shape': (3L, 4L)}\r\n"}) {
      const NpyHeader header = parse_npy_header(npy(text, version) + "data");
      EXPECT_EQ(header.array, (ArrayInfo{Scalar::int16, {3, 4}, Order::fortran}));
      EXPECT_EQ(header.byte_order, std::endian::big);
      EXPECT_EQ(header.size.value(), npy(text, version).size());
    }
  }
}

TEST(NpyHeader, NamesWhatIsWrong) {
  const std::pair<std::string, const char*> cases[] = {
      {npy_of("[('x', '<f4')]", "(3,)"), "structured"},
      {npy_of("'|O'", "(3,)"), "Python objects"},
      {npy_of("'<U5'", "(3,)"), "strings"},
      {npy_of("'<M8[ns]'", "(3,)"), "dates"},
      {npy_of("'\x1b[2J'", "(3,)"), "dtype '?[2J' is unknown"},
      {npy_of("'<f4'", "(-1,)"), "expected a length"},
      {npy_of("'<f4'", "(99999999999999999999,)"), "expected a length"},
      {npy_of("'<f4'", "(4294967296, 4294967296)"), "too large"},
      {npy_of("'<f4'", "(2305843009213693952,)"), "too large"},
      {npy_of("'<f4'", "(3,), 'shape': (4,)"), "repeated key 'shape'"},
      {npy("{'descr': '<f4'}"), "lacks"},
      {npy("{}  ", 4), "version 4.0"},
      {npy("", 2).substr(0, 8) + "\xff\xff\xff\xff", "the limit is 1 MiB"},
      {"1,2,3\n", "not a .npy file"},
  };
  for (const auto& one : cases) {
    EXPECT_TRUE(fails_with(ErrorCode::io, one.second, [&] { parse_npy_header(one.first); }))
        << one.second;
  }
}

TEST(NpyHeader, EveryCutIsReportedAsTruncation) {
  const std::string whole = npy_of("'<f4'", "(3,)");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(
        fails_with(ErrorCode::io, "truncated", [&] { parse_npy_header(whole.substr(0, size)); }));
  }
}

TEST(NpyHeader, ADamagedHeaderIsRefusedOrRoundTrips) {
  const std::string whole = npy_of("'<f4'", "(30, 4)");
  std::mt19937 random{1};
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector<char> bytes{whole.begin(), whole.end()};  // Exactly sized, for AddressSanitizer.
    bytes[random() % bytes.size()] = whole[random() % whole.size()];
    try {
      const ArrayInfo array = parse_npy_header({bytes.data(), bytes.size()}).array;
      const std::string again = format_npy_header(array);
      EXPECT_EQ(again.size() % 64, 0U);
      EXPECT_EQ(parse_npy_header(again).array, array);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::io) << error.what();
    }
  }
}

std::vector<std::int32_t> cut(const ArrayInfo& array, const std::vector<std::int32_t>& cells,
                              const Box& box) {
  std::vector<std::int32_t> part(cell_count(box.shape).value());
  for_each_run(array, box, [&](Bytes in_array, Bytes in_box, Bytes length) {
    std::memcpy(&part.at(in_box.value() / 4), &cells.at(in_array.value() / 4), length.value());
  });
  return part;
}

/// Each cell's position in C order, stored in Fortran order.
std::vector<std::int32_t> fortran_numbering(const Shape& shape) {
  std::vector<std::int32_t> cells(cell_count(shape).value());
  for (std::size_t position = 0; position < cells.size(); ++position) {
    std::size_t rest = position;
    for (const std::size_t length : shape) {
      cells[position] = static_cast<std::int32_t>(cells[position] * length + rest % length);
      rest /= length;
    }
  }
  return cells;
}

TEST(Tiles, CoverEachCellOnceAndAgreeInBothOrders) {
  std::mt19937 random{1};
  for (int trial = 0; trial < 300; ++trial) {
    Shape shape(random() % 5);
    for (std::size_t& length : shape) length = random() % 7;
    const std::vector<std::int32_t> in_fortran = fortran_numbering(shape);
    std::vector<std::int32_t> in_c(in_fortran.size());
    std::iota(in_c.begin(), in_c.end(), 0);

    const Count most{1 + random() % 200};
    const Tiling tiles{shape, {.c = trial % 3 != 0, .fortran = trial % 3 != 1}, most};
    std::vector<std::int32_t> seen;
    for (std::size_t tile = 0; tile < tiles.size(); ++tile) {
      const Box box = tiles[tile];
      ASSERT_LE(cell_count(box.shape), most);
      const auto part = cut({Scalar::int32, shape, Order::fortran}, in_fortran, box);
      std::vector<std::int32_t> switched(part.size());
      switch_order({Scalar::int32, box.shape, Order::fortran}, std::as_bytes(std::span{part}),
                   std::as_writable_bytes(std::span{switched}));
      ASSERT_EQ(switched, cut({Scalar::int32, shape, Order::c}, in_c, box)) << to_string(shape);
      seen.insert(seen.end(), part.begin(), part.end());
    }
    std::ranges::sort(seen);
    ASSERT_EQ(seen, in_c) << to_string(shape);
  }
}

TEST(Tiles, AreLongInEachOrderThatIsRead) {
  const Shape shape{5000, 5000};
  const Count most{10000};
  EXPECT_EQ(Tiling(shape, {.c = true}, most)[0].shape, (Shape{2, 5000}));
  EXPECT_EQ(Tiling(shape, {.fortran = true}, most)[0].shape, (Shape{5000, 2}));
  EXPECT_EQ(Tiling(shape, {.c = true, .fortran = true}, most)[0].shape, (Shape{100, 100}));
}

TEST(FillValue, IsRoundedAsTheFileStoresIt) {
  EXPECT_EQ(parse_fill_value("-1e34", Scalar::float32).as<float>()[0], -1e34F);
  EXPECT_EQ(parse_fill_value("-3.4028235e38", Scalar::float32).as<float>()[0], -3.4028235e38F);
  EXPECT_EQ(parse_fill_value("0.1", Scalar::float64).as<double>()[0], 0.1);
  EXPECT_EQ(parse_fill_value("-999.0", Scalar::int16).as<std::int16_t>()[0], -999);
  EXPECT_EQ(parse_fill_value("18446744073709551614", Scalar::uint64).as<std::uint64_t>()[0],
            18446744073709551614U);
}

TEST(FillValue, IsRefusedIfNoCellCouldEqualIt) {
  const std::pair<const char*, Scalar> cases[] = {
      {"nan", Scalar::int32},      {"1.5", Scalar::int32},     {"-1", Scalar::uint8},
      {"2", Scalar::boolean},      {"-1e34", Scalar::float16}, {"1e-60", Scalar::float32},
      {"1e9999", Scalar::float64}, {"9,5", Scalar::float64},   {"", Scalar::float64}};
  for (const auto& one : cases) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "the fill value", [&] {
      parse_fill_value(one.first, one.second);
    })) << one.first;
  }
}

class Files : public ::testing::Test {
 protected:
  Files() { fs::create_directory(folder_); }
  ~Files() override { fs::remove_all(folder_); }

  [[nodiscard]] std::string path(const char* name) const { return folder_ / name; }
  std::string save(const char* name, const std::string& bytes) const {
    std::ofstream{path(name), std::ios::binary} << bytes;
    return path(name);
  }
  [[nodiscard]] auto count() const { return std::distance(fs::directory_iterator{folder_}, {}); }

 private:
  fs::path folder_ = fs::temp_directory_path() / fmt::format("allfold-{}", std::random_device{}());
};

TEST_F(Files, ThatAreNoWholeArrayAreRefusedByName) {
  const std::string header = npy_of("'<i2'", "(3,)");
  const std::pair<std::string, const char*> cases[] = {
      {header + "12345", "a.npy: the file is truncated: int16 of shape (3,) takes 6 bytes, but 5"},
      {header + "123456" + header, "several arrays"},
      {npy_of("'<i2'", "(1000000000000000,)"), "truncated"},
      {"", "empty"},
      {"PK\x03\x04 and so on", ".npz"},
      {"\x1f\x8b\x08\x08 and so on", "gzip"},
  };
  for (const auto& one : cases) {
    EXPECT_TRUE(
        fails_with(ErrorCode::io, one.second, [&] { open_array(save("a.npy", one.first)); }));
  }
  EXPECT_TRUE(fails_with(ErrorCode::io, "--dtype", [&] { open_array(save("a.bin", "1234")); }));
  EXPECT_TRUE(fails_with(ErrorCode::io, "3 bytes are no whole number of int16",
                         [&] { open_array(save("a.bin", "123"), parse_dtype("int16")); }));
  EXPECT_TRUE(fails_with(ErrorCode::io, "holds int16, but --dtype says int8",
                         [&] { open_array(save("a.bin", header + "123456"), parse_dtype("i1")); }));
  EXPECT_TRUE(fails_with(ErrorCode::io, "directory", [&] { open_array(path(".")); }));
}

TEST_F(Files, OfAKnownFormatAreNeverReadAsRaw) {
  const std::string hdf5 = "\x89HDF\r\n\x1a\n";
  for (std::string content : std::vector<std::string>{
           "CDF\1", "CDF\2", "CDF\5", hdf5, std::string(1024, 'x') + hdf5, "PK\3\4", "PK\5\6",
           "\x1f\x8b\x08", "GRIB", "\x93NUMPY", "\211AFZ\r\n\x1a\n"}) {
    content.resize(2048);
    EXPECT_THROW(open_array(save("a.bin", content), parse_dtype("float32")), Error) << content;
  }
  for (const char* name : {"a.nc", "a.NPZ", "a.h5", "a.csv"}) {
    EXPECT_TRUE(fails_with(ErrorCode::io, "not raw",
                           [&] { open_array(save(name, "1234"), parse_dtype("float32")); }));
  }
  for (const char* content : {"CDF!", "\x1f\x8b!!"}) {
    EXPECT_EQ(open_array(save("a.bin", content), parse_dtype("float32"))->info().shape, Shape{1});
  }
}

TEST_F(Files, ThatShrinkWhileOpenAreReported) {
  const auto reader = open_array(save("a.bin", "1234"), parse_dtype("uint8"));
  fs::resize_file(path("a.bin"), 2);
  std::array<std::byte, 4> cells{};
  EXPECT_TRUE(fails_with(ErrorCode::io, "a.bin: the file was truncated",
                         [&] { reader->read({{0}, {4}}, cells); }));
}

TEST_F(Files, AreReplacedOnlyWhenPublishedAndKeepLinksAndPermissions) {
  const ArrayInfo array{Scalar::uint8, {2}};
  const auto permissions = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  fs::permissions(save("old.npy", "old"), permissions);
  fs::create_symlink("old.npy", path("link.npy"));

  create_array(path("link.npy"), array)->finish();
  EXPECT_EQ(fs::file_size(path("old.npy")), 3U);
  EXPECT_EQ(count(), 2);

  const auto writer = create_array(path("link.npy"), array);
  writer->finish();
  writer->publish();
  EXPECT_EQ(open_array(path("old.npy"))->info(), array);
  EXPECT_EQ(fs::status(path("old.npy")).permissions(), permissions);
  EXPECT_TRUE(fs::is_symlink(path("link.npy")));
  EXPECT_EQ(count(), 2);
}

}  // namespace
}  // namespace allfold::io
