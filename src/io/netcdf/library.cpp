#include "io/netcdf/library.hpp"

#include <dlfcn.h>

#include "core/error.hpp"
#include "core/settings.hpp"
#include "io/netcdf/filter.hpp"

namespace allfold::io::netcdf {
namespace {

void* load_library() {
  const std::optional<std::string>& named = settings().netcdf_library;
  void* library =
      dlopen(named ? named->c_str() : ALLFOLD_NETCDF_FOLDER "/" ALLFOLD_NETCDF_SONAME, RTLD_LAZY);
  if (library == nullptr && !named) library = dlopen(ALLFOLD_NETCDF_SONAME, RTLD_LAZY);
  if (library == nullptr)
    fail(ErrorCode::io,
         "cannot load netCDF-C: {}. Install it, as by `pip install netCDF4`, or name it in "
         "ALLFOLD_NETCDF_LIBRARY",
         dlerror());
  // HDF5's exit handler crashes on a file that it could not close, as on a full disk.
  if (void* opt_out = dlsym(library, "H5dont_atexit")) reinterpret_cast<int (*)()>(opt_out)();
  register_filter(library);
  return library;
}

}  // namespace

void* symbol(const char* name) {
  static void* const library = load_library();
  void* address = dlsym(library, name);
  if (address == nullptr) fail(ErrorCode::io, "this netCDF-C lacks the function {}", name);
  return address;
}

void check(int status) {
  if (status != NC_NOERR) fail(ErrorCode::io, "{}", ALLFOLD_NC(nc_strerror)(status));
}

}  // namespace allfold::io::netcdf
