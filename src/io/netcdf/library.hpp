#pragma once

#include <netcdf.h>

/// A function of netCDF-C. The library brings dozens of others, so it is loaded at its first use
/// and not at every start of the command.
#define ALLFOLD_NC(function)                                               \
  ([] {                                                                    \
    static void* const address = ::allfold::io::netcdf::symbol(#function); \
    return reinterpret_cast<decltype(&(function))>(address);               \
  }())

namespace allfold::io::netcdf {

void* symbol(const char* name);

/// Throws `io` unless `status` is success.
void check(int status);

}  // namespace allfold::io::netcdf
