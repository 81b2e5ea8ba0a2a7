// What HDF5 looks for in each library on HDF5_PLUGIN_PATH.

#include "allfold/export.hpp"
#include "io/hdf5/filter.hpp"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

ALLFOLD_API int H5PLget_plugin_type() {
  return 0;  // H5PL_TYPE_FILTER
}

ALLFOLD_API const void* H5PLget_plugin_info() { return allfold::io::hdf5::filter_class(); }
}
// NOLINTEND(readability-identifier-naming)
