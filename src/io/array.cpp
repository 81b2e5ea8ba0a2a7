#include "io/array.hpp"

#include <algorithm>

namespace allfold::io {

Count cell_count(const Shape& shape) {
  if (std::ranges::count(shape, 0) != 0) return Count{0};
  Count cells{1};
  for (const std::size_t length : shape) cells = cells.times(length);
  return cells;
}

Bytes data_size(const ArrayInfo& array) {
  try {
    return to_bytes(to_offset(cell_count(array.shape) * cell_size(array.type)));
  } catch (const Error&) {
    fail(ErrorCode::io, "shape {} is too large: its byte size overflows 64 bits",
         to_string(array.shape));
  }
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::size_t length : shape)
    text += fmt::format("{}{}", text.empty() ? "" : ", ", length);
  return fmt::format("({}{})", text, shape.size() == 1 ? "," : "");
}

}  // namespace allfold::io
