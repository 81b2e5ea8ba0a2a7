#pragma once

#include <bit>
#include <string>
#include <string_view>

#include "io/array.hpp"

namespace allfold::io {

inline constexpr std::string_view npy_magic{"\x93NUMPY"};

/// This many bytes tell the length of any header.
inline constexpr std::size_t npy_prefix_size = 12;

struct NpyHeader {
  ArrayInfo array;
  std::endian byte_order = std::endian::native;
  Bytes size;  ///< Where the data starts.
};

/// The length of the whole header, from the first bytes of a file. It is at most 1 MiB.
Bytes npy_header_size(std::string_view bytes);

/// Reads the header of versions 1 to 3 from the first bytes of a file. It trusts none of them,
/// and throws `io` if they are no header of an array of numbers that a file could hold.
NpyHeader parse_npy_header(std::string_view bytes);

/// The header of an array in this machine's byte order.
std::string format_npy_header(const ArrayInfo& array);

}  // namespace allfold::io
