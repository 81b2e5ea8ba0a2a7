#pragma once

#include <string>

namespace allfold::io::netcdf {

/// One text for the common spellings of a unit, such as "m/s", "m s-1" and "meter second^-1". It is
/// empty for a pure number. Units of different sizes never get the same text.
std::string canonical_units(const std::string& units);

/// The seconds in a unit of time, or 0 for any other unit, months and years included.
double seconds_in(const std::string& unit);

}  // namespace allfold::io::netcdf
