#pragma once

// The little-endian fields that the headers of buffers and of files are made of.

#include <bit>
#include <cstdint>
#include <span>

#include "codec/codec.hpp"

namespace allfold::compression {

/// The caller sees to it that the bytes are enough, and that each value fits its width.
class FieldWriter {
 public:
  explicit FieldWriter(std::span<std::byte> bytes) : rest_{bytes} {}

  void integer(std::uint64_t value, std::size_t width = 8) {
    for (std::size_t at = 0; at < width; ++at) rest_[at] = static_cast<std::byte>(value >> 8 * at);
    rest_ = rest_.subspan(width);
  }
  void real(double value) { integer(std::bit_cast<std::uint64_t>(value)); }

 private:
  std::span<std::byte> rest_;
};

/// The caller sees to it that the bytes are enough.
class FieldReader {
 public:
  explicit FieldReader(std::span<const std::byte> bytes) : rest_{bytes} {}

  std::uint64_t integer(std::size_t width = 8) {
    std::uint64_t value = 0;
    for (std::size_t at = 0; at < width; ++at)
      value |= std::to_integer<std::uint64_t>(rest_[at]) << 8 * at;
    rest_ = rest_.subspan(width);
    return value;
  }
  double real() { return std::bit_cast<double>(integer()); }

 private:
  std::span<const std::byte> rest_;
};

/// The type's number in a header, or 0 if the codec does not take it.
std::uint8_t type_code(Scalar type);
/// `Scalar::none` if the number is no type's.
Scalar type_with_code(std::uint64_t code);

/// Throws `io` unless a header's grid is valid, and `stream` bytes could hold so many values. So a
/// header cannot make its reader allocate out of proportion to the input.
void check_claims(const codec::Grid& grid, Count values, Bytes stream);

}  // namespace allfold::compression
