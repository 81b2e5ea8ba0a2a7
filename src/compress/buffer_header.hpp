#pragma once

#include <array>

#include "allfold/compress.hpp"
#include "codec/codec.hpp"

namespace allfold::compression {

inline constexpr std::size_t header_size = 48;
/// Of the field that a GPU fills in, as only it knows the buffer's size.
inline constexpr std::uint32_t size_offset = 12;
inline constexpr int most_operands = (1 << 24) - 1;
/// A buffer of so many values is sure to have a size that fits the header's 48 bits.
inline constexpr std::size_t most_values = std::size_t{1} << 43;

using HeaderBytes = std::array<std::byte, header_size>;

/// What a compressed buffer starts with. docs/formats.md has the layout.
struct BufferHeader {
  CompressedInfo info;
  std::uint32_t stream_checksum = 0;
};

inline codec::Grid grid_of(const CompressedInfo& info) {
  return {info.type, info.error_bound, info.fill, info.operands};
}

HeaderBytes format_header(const BufferHeader& header);

/// From the start of a buffer of `present` bytes, padded with zeros. Trusts none of it.
BufferHeader parse_header(const HeaderBytes& bytes, std::size_t present);

}  // namespace allfold::compression
