#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/alignment.hpp"
#include "io/netcdf/calendar.hpp"
#include "io/netcdf/dataset.hpp"

namespace allfold::io::netcdf {

enum class Role : std::uint8_t {
  place,  ///< Says where a cell is. Files that differ in it cannot be combined.
  time,   ///< Files are combined across it.
  label,  ///< Says something of a file or a time, such as which member of an ensemble it is.
};

/// A variable that gives the places or times of a data variable's cells.
struct Coordinate {
  Variable variable;
  std::string name;
  std::vector<std::size_t> axes;  ///< The data variable's, in this one's order.
  Role role = Role::place;
  bool names_its_axis = false;

  [[nodiscard]] bool is_text() const { return scalar_for(variable.type()) == Scalar::none; }
  /// Without the length of its strings.
  [[nodiscard]] Shape shape() const;
};

std::vector<Coordinate> coordinates_of(Variable data);

/// Equal for variables of one file that have the same axes, coordinates and projection.
std::string grid_key_of(Variable data);

/// The variable that has two bounds for each of a coordinate's values.
std::optional<Variable> bounds_of(Variable coordinate);

TimeUnits time_units_of(Variable variable);

/// The values in the model's `box`, in the model's order. A missing one is NaN.
std::vector<double> read_numbers(Variable variable, const Box& box,
                                 const Alignment& alignment = {});

/// All strings of a coordinate of text.
std::vector<std::string> read_texts(const Coordinate& coordinate);

inline Box whole_of(const Shape& shape) { return {Shape(shape.size()), shape}; }

}  // namespace allfold::io::netcdf
