// Stands in for the rest of this folder in a build without netCDF-C.
#include "io/netcdf/netcdf.hpp"
#include "io/whole_file.hpp"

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

DataVariables data_variables_of(const std::string& /*path*/,
                                const std::optional<std::string>& /*over*/) {
  refuse_netcdf();
}

std::unique_ptr<ArrayWriter> create_netcdf(const std::string& /*path*/,
                                           const Description& /*description*/) {
  refuse_netcdf();
}

std::vector<std::string> compress_netcdf(const std::string& /*input*/,
                                         const std::string& /*output*/,
                                         const std::vector<VariableBound>& /*bounds*/,
                                         ChunkDone /*step*/) {
  refuse_netcdf();
}

void decompress_netcdf(const std::string& /*input*/, const std::string& /*output*/,
                       ChunkDone /*step*/) {
  refuse_netcdf();
}

std::vector<VariableFacts> inspect_netcdf(const std::string& /*path*/, ChunkDone /*step*/) {
  refuse_netcdf();
}

}  // namespace allfold::io
