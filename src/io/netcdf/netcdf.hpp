#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/reader.hpp"
#include "io/writer.hpp"

namespace allfold::io {

/// Opens a variable of a local file. Without a name it throws, and lists the variables.
std::unique_ptr<ArrayReader> open_netcdf(const std::string& path,
                                         const std::optional<std::string>& variable);

/// The variables of a file that hold data, and do not only describe others.
struct DataVariables {
  std::vector<std::string> foldable;
  std::vector<std::string> constant;  ///< They lack the dimension that is folded.
  std::vector<std::string> not_numbers;
};

DataVariables data_variables_of(const std::string& path, const std::optional<std::string>& over);

/// Starts a file whose variables have the dimensions and coordinates of the model's.
std::unique_ptr<ArrayWriter> create_netcdf(const std::string& path, const Description& description);

}  // namespace allfold::io
