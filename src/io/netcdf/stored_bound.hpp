#pragma once

#include "io/netcdf/chunk_walk.hpp"
#include "io/whole_file.hpp"

namespace allfold::io::netcdf {

/// The values that mark a float variable's missing cells, declared ones first.
std::vector<double> markers_of(Variable variable);

struct StoredBound {
  double value = 0;
  std::string_view why_exact;  ///< Empty unless the bound that was asked for had to become 0.
};

/// How far the filter may move a float variable's stored values, so that they keep `wanted` once
/// unpacked, and no cell becomes missing or stops being so. The filter itself guards only `fill`.
/// This may take a pass over the variable.
StoredBound stored_bound(const ChunkWalk& chunks, const VariableBound& wanted, double fill);

}  // namespace allfold::io::netcdf
