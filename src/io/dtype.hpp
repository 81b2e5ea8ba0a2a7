#pragma once

#include <bit>
#include <span>
#include <string>
#include <string_view>

#include "io/array.hpp"

namespace allfold::io {

/// How a file stores each cell.
struct Dtype {
  Scalar type = Scalar::none;
  std::endian byte_order = std::endian::native;

  friend bool operator==(Dtype, Dtype) = default;
};

/// Reads one of NumPy's names for a number type, such as "float32" or ">i2", or throws `io`.
Dtype parse_dtype(std::string_view text);

/// NumPy's code for the type in this machine's byte order, such as "<f4".
std::string dtype_code(Scalar type);

/// Turns cells as a file stores them into valid values of this machine.
void make_native(Dtype stored, std::span<std::byte> cells);

/// A file's text, shortened and with control codes replaced, to quote in a message.
std::string excerpt(std::string_view text);

}  // namespace allfold::io
