#pragma once

// The HDF5 filter. docs/formats.md has its parameters. It is not linked to an HDF5, and serves
// any from 1.10 on.

#include <vector>

namespace allfold::io::hdf5 {

/// From the range that HDF5 leaves for private use.
inline constexpr unsigned filter_id = 45053;

/// The `H5Z_class2_t` for `H5Zregister`.
const void* filter_class();

/// What a user gives `H5Pset_filter` or `nc_def_var_filter`. The bound is absolute. The filter must
/// be the first in the pipeline, so not after shuffle or Fletcher-32.
std::vector<unsigned> filter_parameters(double error_bound, bool compact = true);

}  // namespace allfold::io::hdf5
