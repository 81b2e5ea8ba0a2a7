#include "io/netcdf/filter.hpp"

#include <dlfcn.h>

#include "core/error.hpp"
#include "io/hdf5/filter.hpp"
#include "io/hdf5/parameters.hpp"
#include "io/netcdf/library.hpp"

namespace allfold::io::netcdf {

void register_filter(void* library) {
  // A netCDF-C without HDF5 still reads the classic formats.
  void* const add_filter = dlsym(library, "H5Zregister");
  if (add_filter != nullptr &&
      reinterpret_cast<int (*)(const void*)>(add_filter)(hdf5::filter_class()) < 0) {
    fail(ErrorCode::io, "the HDF5 under netCDF-C does not accept Allfold's filter");
  }
}

void define_filter(int group, int variable, double error_bound) {
  const std::vector<unsigned> parameters = hdf5::filter_parameters(error_bound);
  check(ALLFOLD_NC(nc_def_var_filter)(group, variable, hdf5::filter_id, parameters.size(),
                                      parameters.data()));
}

std::optional<double> filter_bound(int group, int variable) {
  // This gives the first filter, which Allfold's always is.
  const auto inquire = ALLFOLD_NC(nc_inq_var_filter);
  unsigned id = 0;
  std::size_t count = 0;
  if (inquire(group, variable, &id, &count, nullptr) != NC_NOERR || id != hdf5::filter_id) {
    return std::nullopt;
  }
  std::vector<unsigned> parameters(count);
  check(inquire(group, variable, &id, &count, parameters.data()));
  return hdf5::parse_choice(parameters).error_bound;
}

}  // namespace allfold::io::netcdf
