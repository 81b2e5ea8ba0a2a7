#pragma once

#include <span>

#include "io/netcdf/dataset.hpp"

namespace allfold::io::netcdf {

/// Reads a box of a variable as it is stored. A cell that was never written has the fill value.
void read_stored(Variable variable, const Box& box, std::span<std::byte> bytes);

}  // namespace allfold::io::netcdf
