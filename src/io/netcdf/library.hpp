#pragma once

#include <netcdf.h>

/// A function of netCDF-C. The library brings dozens of others, so it is loaded at its first use
/// and not at every start of the command.
#define ALLFOLD_NC(function) \
  reinterpret_cast<decltype(&(function))>(::allfold::io::netcdf::symbol(#function))

namespace allfold::io::netcdf {

void* symbol(const char* name);

/// Throws `io` unless `status` is success.
void check(int status);

}  // namespace allfold::io::netcdf
