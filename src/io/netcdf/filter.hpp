#pragma once

// Allfold's HDF5 filter, in the HDF5 under netCDF-C.

#include <optional>

namespace allfold::io::netcdf {

/// Lets netCDF-C read and write filtered variables with no plugin. The loader calls it.
void register_filter(void* library);

/// For a chunked float variable that has not been written yet. Its fill mode must be on, or HDF5
/// does not tell the filter its fill value.
void define_filter(int group, int variable, double error_bound);

/// Nothing if the variable does not use the filter.
std::optional<double> filter_bound(int group, int variable);

}  // namespace allfold::io::netcdf
