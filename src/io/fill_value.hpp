#pragma once

#include <optional>
#include <string>

#include "io/cells.hpp"

namespace allfold::io {

/// Reads the number that marks missing cells, rounded as a file of `type` would store it. Throws
/// `invalid_argument` if that type cannot hold it. A complex fill value has no imaginary part.
Cells parse_fill_value(const std::string& text, Scalar type);

/// The number as one cell, if the type can hold it.
std::optional<Cells> cell_holding(long double number, Scalar type);

/// netCDF's fill value for a type of 16 to 64 bits. Real data is all but certain not to have it.
Cells default_fill_value(Scalar type);

/// Flags the cells that equal `fill`, and leaves the other flags. A NaN matches every NaN.
void flag_missing(const Cells& cells, const Cells& fill, Mask& missing);

}  // namespace allfold::io
