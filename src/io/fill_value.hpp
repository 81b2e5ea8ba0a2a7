#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/cells.hpp"

namespace allfold::io {

/// Reads the number that marks missing cells, rounded as a file of `type` would store it. Throws
/// `invalid_argument` if that type cannot hold it. A complex fill value has no imaginary part.
Cells parse_fill_value(const std::string& text, Scalar type);

/// The number as one cell, if the type can hold it.
std::optional<Cells> cell_holding(long double number, Scalar type);

/// netCDF's fill value for one of its types. Real data of more than 8 bits is unlikely to have it.
Cells default_fill_value(Scalar type);

/// That, and then the other values of the type that data is least likely to have.
std::vector<Cells> spare_fill_values(Scalar type);

/// For a finite floating-point fill value, what a result that equals it is changed to.
std::optional<Cells> value_beside(const Cells& fill);

bool holds_nan(const Cells& fill);

/// The real part, with the fewest digits that name it in its type.
std::string to_string(const Cells& fill);

/// Flags the cells that equal `fill`, and leaves the other flags. A NaN matches every NaN.
void flag_missing(const Cells& cells, const Cells& fill, Mask& missing);

}  // namespace allfold::io
