#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/netcdf/coordinates.hpp"

namespace allfold::io::netcdf {

/// The times that each value of a time coordinate stands for, in the first file's units.
struct TimeSpan {
  Coordinate time;
  std::vector<double> bounds;  ///< The earliest and the latest, for each value.

  [[nodiscard]] std::vector<double> middles() const;
};

/// The first file's coordinates that do not hold for a combination of all files.
struct ResultCoordinates {
  std::vector<TimeSpan> spans;
  std::vector<Variable> dropped;        ///< Labels that differ, and times that a file lacks.
  std::optional<int> folded_dimension;  ///< Only spans say anything along it.
};

/// `first` is the variable `name` in the first of `paths`. Throws `io` if times cannot be compared.
ResultCoordinates result_coordinates(Variable first, const std::string& name,
                                     std::span<const std::string> paths,
                                     const std::optional<std::string>& over);

}  // namespace allfold::io::netcdf
