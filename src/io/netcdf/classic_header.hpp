#pragma once

#include <string>

#include "core/sizes.hpp"

namespace allfold::io::netcdf {

/// Checks the header of a file in a classic format, and gives where its data starts: 0 for any
/// other file. The library believes a header's counts, and would allocate gigabytes for a damaged
/// one.
Bytes check_classic_header(const std::string& path);

}  // namespace allfold::io::netcdf
