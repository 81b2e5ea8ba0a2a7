#pragma once

#include <string>

#include "io/cells.hpp"

namespace allfold::io {

/// Reads the number that marks missing cells, rounded as a file of `type` would store it. Throws
/// `invalid_argument` if that type cannot hold it. A complex fill value has no imaginary part.
Cells parse_fill_value(const std::string& text, Scalar type);

/// Flags the cells that equal `fill`. A NaN matches every NaN.
void find_missing(const Cells& cells, const Cells& fill, Mask& missing);

}  // namespace allfold::io
