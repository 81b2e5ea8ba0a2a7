#pragma once

#include "io/netcdf/dataset.hpp"

namespace allfold::io::netcdf {

/// Throws if a file in a classic format is too short for what its header lists. The library itself
/// reads zeros past the end of such a file.
void refuse_truncated(const Dataset& dataset, Bytes file_size);

}  // namespace allfold::io::netcdf
