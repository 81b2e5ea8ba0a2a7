#pragma once

#include <optional>
#include <vector>

#include "io/cells.hpp"
#include "io/netcdf/dataset.hpp"

namespace allfold::io::netcdf {

/// What a variable's stored values mean, by the netCDF User Guide's attribute conventions.
class Encoding {
 public:
  /// The valid range of a coordinate is often wrong, and it can have no invalid values anyway.
  enum class Use : bool { data, coordinate };

  Encoding(Variable variable, Use use);

  [[nodiscard]] Scalar stored_type() const { return stored_type_; }
  [[nodiscard]] Scalar type() const { return packing_ ? packing_->type : stored_type_; }
  /// What missing cells are decoded to, if there can be any. No other cell is.
  [[nodiscard]] const std::optional<Cells>& fill() const { return fill_; }

  /// Whether `decode` would leave all cells as they are.
  [[nodiscard]] bool is_plain() const;

  /// Turns stored cells into their values, and flags the missing ones. `spare` lends its memory.
  void decode(Cells& cells, Mask& missing, Cells& spare) const;

 private:
  struct Packing {
    double scale = 1;
    double offset = 0;
    Scalar type = Scalar::float32;
  };

  /// Of stored values, with both ends.
  struct Interval {
    long double lowest;
    long double highest;
  };

  [[nodiscard]] std::vector<long double> stored_numbers(Variable variable, const char* name) const;
  void read_markers(Variable variable);
  void read_packing(Variable variable);
  void read_valid_range(Variable variable);
  void flag_invalid(const Cells& cells, Mask& missing) const;

  Scalar stored_type_;
  std::vector<Cells> markers_;  ///< The stored values that mean "missing". A declared one is first.
  std::optional<Packing> packing_;
  std::vector<Interval> valid_;  ///< If there are any, a valid value lies in one of them.
  std::optional<Cells> fill_;
};

}  // namespace allfold::io::netcdf
