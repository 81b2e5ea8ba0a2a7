// Stands in for the rest of this folder in a build without netCDF-C.
#include "io/netcdf/netcdf.hpp"

namespace allfold::io {
namespace {

[[noreturn]] void refuse_netcdf() {
  fail(ErrorCode::io, "this build of Allfold has no netCDF: install netCDF-C, and build again");
}

}  // namespace

std::unique_ptr<ArrayReader> open_netcdf(const std::string& /*path*/,
                                         const std::optional<std::string>& /*variable*/) {
  refuse_netcdf();
}

std::unique_ptr<ArrayWriter> create_netcdf(const std::string& /*path*/, const ArrayInfo& /*array*/,
                                           const Description& /*description*/) {
  refuse_netcdf();
}

}  // namespace allfold::io
