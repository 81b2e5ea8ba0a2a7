#pragma once

// The filter's `cd_values`, which HDF5 stores with a dataset.

#include <optional>
#include <span>
#include <vector>

#include "allfold/element.hpp"

namespace allfold::io::hdf5 {

/// h5py reads no more than these.
inline constexpr std::size_t most_parameters = 16;

/// What the user chooses.
struct Choice {
  double error_bound = 0;
  bool compact = true;
};

/// What the filter learns of a dataset as it is created.
struct ChunkFormat {
  Scalar type = Scalar::none;
  bool big_endian = false;
  std::optional<double> fill;
  std::vector<std::size_t> shape;
};

std::vector<unsigned> parameters_of(Choice choice);
/// The slowest axes are joined if there is no room for all.
std::vector<unsigned> parameters_of(Choice choice, const ChunkFormat& format);

Choice parse_choice(std::span<const unsigned> parameters);
ChunkFormat parse_chunk_format(std::span<const unsigned> parameters);

}  // namespace allfold::io::hdf5
