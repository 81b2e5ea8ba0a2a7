#pragma once

#include "io/netcdf/dataset.hpp"

namespace allfold::io::netcdf {

/// Throws if a file in a classic format is too short for what its header lists. The library itself
/// reads zeros past the end of such a file. `start_of_data` is from `check_classic_header`.
void refuse_truncated(const Dataset& dataset, Bytes start_of_data, Bytes file_size);

}  // namespace allfold::io::netcdf
