#pragma once

// Copies of a netCDF file with all that is in it, compressed or not. Memory holds one chunk at a
// time, and the output appears whole or not at all.

#include <optional>
#include <string>
#include <vector>

#include "core/function_ref.hpp"
#include "io/array.hpp"

namespace allfold::io {

struct VariableBound {
  std::string variable;  ///< Such as "sst" or "ocean/sst". Empty for all that are not named.
  double value = 0;
  bool is_relative = false;
};

/// Is called after each chunk, with the number of chunks in all.
using ChunkDone = FunctionRef<void(std::size_t)>;

/// Gives a note on each variable that had to be kept exactly in spite of its bound.
std::vector<std::string> compress_netcdf(const std::string& input, const std::string& output,
                                         const std::vector<VariableBound>& bounds, ChunkDone step);

/// Writes netCDF-4 with no filter.
void decompress_netcdf(const std::string& input, const std::string& output, ChunkDone step);

struct VariableFacts {
  std::string variable;
  Shape shape;
  std::optional<double> bound;  ///< Of the stored values, if they went through Allfold's filter.
};

/// Reads every value, and so checks each filtered chunk.
std::vector<VariableFacts> inspect_netcdf(const std::string& path, ChunkDone step);

}  // namespace allfold::io
