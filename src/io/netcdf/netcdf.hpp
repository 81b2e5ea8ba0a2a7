#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/reader.hpp"
#include "io/writer.hpp"

namespace allfold::io {

/// Opens a variable of a local file. Without a name it throws, and lists the variables.
std::unique_ptr<ArrayReader> open_netcdf(const std::string& path,
                                         const std::optional<std::string>& variable);

/// Starts a file whose one data variable has the dimensions and coordinates of the model's.
std::unique_ptr<ArrayWriter> create_netcdf(const std::string& path, const ArrayInfo& array,
                                           const Description& description);

}  // namespace allfold::io
