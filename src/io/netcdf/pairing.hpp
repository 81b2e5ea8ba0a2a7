#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/netcdf/coordinates.hpp"

namespace allfold::io::netcdf {

/// Which cells of a variable are at the places of a model's. Errors speak of the variable's file as
/// "it", and of the model's by `model_path`.
class Pairing {
 public:
  /// Pairs the axes, and finds their directions. Throws `io` if their lengths differ. Nothing
  /// is compared along the model's `free_axis`.
  Pairing(Variable own, Variable model, std::string model_path,
          std::optional<std::size_t> free_axis);

  /// Throws `io`, and names the difference, unless paired cells have one place.
  void require_same_places() const;

  [[nodiscard]] Alignment alignment() const { return Alignment{axes_}; }
  /// The variable's coordinate that says what one of the model's does, on the same axes.
  [[nodiscard]] const Coordinate* partner_of(const Coordinate& model) const;
  /// Of `own` to `model`, with `extra_axes` more at the end of both, as bounds have.
  [[nodiscard]] Alignment alignment_of(const Coordinate& own, const Coordinate& model,
                                       std::size_t extra_axes = 0) const;
  /// The first difference between two partners' values, if there is one.
  [[nodiscard]] std::optional<std::string> difference(const Coordinate& own,
                                                      const Coordinate& model) const;

 private:
  void pair_axes();
  [[nodiscard]] bool is_free(const Coordinate& coordinate, bool is_own) const;
  void find_direction(const Coordinate& model);
  void require_same_bounds(const Coordinate& own, const Coordinate& model) const;
  void require_same_projection() const;

  Variable own_;
  Variable model_;
  std::string model_path_;
  std::optional<std::size_t> free_axis_;
  std::vector<Coordinate> own_coordinates_;
  std::vector<Coordinate> model_coordinates_;
  std::vector<Alignment::Axis> axes_;
};

/// Throws `io`, as a pairing does, unless the values of both variables have one unit and one sign.
void require_same_quantity(Variable own, Variable model, const std::string& model_path);

}  // namespace allfold::io::netcdf
