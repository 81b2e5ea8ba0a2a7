#include "io/netcdf/classic_header.hpp"

#include <netcdf.h>

#include <array>
#include <fstream>
#include <optional>

#include "io/file.hpp"

namespace allfold::io::netcdf {
namespace {

/// Steps through a header, and refuses any count that the rest of the file has no room for.
class HeaderWalk {
 public:
  HeaderWalk(const std::string& path, Bytes size, int version)
      : stream_{path, std::ios::binary},
        size_{size.value()},
        number_size_{version == 5 ? 8U : 4U},
        offset_size_{version == 1 ? 4U : 8U},
        last_type_(version == 5 ? NC_UINT64 : NC_DOUBLE) {}

  Bytes start_of_data() {
    skip(4);
    number("the number of records", most_values);
    const std::size_t dimensions = list_length();
    for (std::size_t index = 0; index < dimensions; ++index) {
      skip_name();
      number("a dimension's length", most_values);
    }
    skip_attributes();
    std::optional<std::size_t> first;
    for (std::size_t variables = list_length(); variables != 0; --variables) {
      skip_name();
      for (auto axes = number("a variable's number of axes", NC_MAX_VAR_DIMS); axes != 0; --axes)
        require(number("a dimension's id", dimensions) != dimensions, "a dimension's id",
                dimensions);
      skip_attributes();
      size_of_next_type();
      skip(number_size_);
      const std::size_t begin = read(offset_size_, "a variable's position", most_values);
      first = std::min(first.value_or(begin), begin);
    }
    return Bytes{std::max(position_, first.value_or(0))};
  }

 private:
  static constexpr std::size_t most_values = std::size_t{1} << 56;

  void require(bool holds, const char* what, std::size_t value) const {
    if (holds) return;
    fail(ErrorCode::io, "the file is truncated or damaged: before byte {}, {} is {}", position_,
         what, value);
  }

  void advance(std::size_t size) {
    if (size > size_ - position_) fail(ErrorCode::io, "the file is truncated within its header");
    position_ += size;
  }

  void skip(std::size_t size) {
    size = (size + 3) / 4 * 4;
    advance(size);
    stream_.ignore(narrow<std::streamsize>(size));
  }

  std::size_t read(std::size_t size, const char* what, std::size_t most) {
    advance(size);
    std::size_t value = 0;
    for (; size != 0; --size) value = value << 8 | static_cast<std::uint8_t>(stream_.get());
    require(value <= most, what, value);
    return value;
  }

  std::size_t number(const char* what, std::size_t most) { return read(number_size_, what, most); }

  std::size_t list_length() {
    skip(4);
    return number("a list's length", size_ - position_);
  }

  void skip_name() {
    const std::size_t length = number("a name's length", NC_MAX_NAME);
    require(length != 0, "a name's length", length);
    skip(length);
  }

  std::size_t size_of_next_type() {
    constexpr std::array<std::size_t, NC_UINT64 + 1> sizes{0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    const std::size_t type = read(4, "a type", last_type_);
    require(type != NC_NAT, "a type", type);
    return sizes[type];
  }

  void skip_attributes() {
    for (std::size_t attributes = list_length(); attributes != 0; --attributes) {
      skip_name();
      const std::size_t size = size_of_next_type();
      skip(size * number("an attribute's length", (size_ - position_) / size));
    }
  }

  std::ifstream stream_;
  std::size_t size_;
  std::size_t position_ = 0;
  std::size_t number_size_;
  std::size_t offset_size_;
  std::size_t last_type_;
};

}  // namespace

Bytes check_classic_header(const std::string& path) {
  const File file = File::open_to_read(path);
  const std::string magic = file.first_bytes(Bytes{4});
  if (magic.size() < 4 || !magic.starts_with("CDF")) return {};
  return HeaderWalk{path, file.size(), magic[3]}.start_of_data();
}

}  // namespace allfold::io::netcdf
