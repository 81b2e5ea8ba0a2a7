#include "io/netcdf/pairing.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "io/dtype.hpp"
#include "io/netcdf/units.hpp"
#include "io/tiles.hpp"
#include "io/words.hpp"

namespace allfold::io::netcdf {
namespace {

constexpr std::size_t unpaired = std::numeric_limits<std::size_t>::max();

/// A few of float32's roundings: one file may have as float64 what another has as float32.
constexpr double rounding_share = 0x1p-21;

/// What a coordinate measures, where its attributes tell that. Otherwise empty.
std::string quantity_of(const Coordinate& coordinate) {
  std::string units = canonical_units(coordinate.variable.text("units"));
  if (units == "degrees_north" || units == "degrees_east") return units;
  if (coordinate.names_its_axis && coordinate.role == Role::time) return "t";
  const std::string axis = lower_case(coordinate.variable.text("axis"));
  return axis.empty() ? coordinate.variable.text("standard_name") : axis;
}

/// Each of an axis's ways to be recognised, the surest first. An empty one recognises nothing.
using AxisKeys = std::array<std::string, 4>;

std::vector<AxisKeys> axis_keys_of(Variable data, const std::vector<Coordinate>& coordinates) {
  std::vector<AxisKeys> keys;
  for (const Dimension& dimension : data.dimensions()) {
    // netCDF-C numbers the axes of a plain HDF5 file as it meets them, which tells nothing.
    const std::string given = dimension.name.starts_with("phony_dim_") ? "" : dimension.name;
    std::string synonyms = lower_case(given);
    for (const char* names : {"x lon longitude", "y lat latitude", "z lev level"}) {
      if (has_word(names, synonyms)) synonyms = names;
    }
    keys.push_back({given, {}, synonyms, "in order"});
  }
  for (const Coordinate& coordinate : coordinates) {
    if (coordinate.names_its_axis) keys[coordinate.axes.front()][1] = quantity_of(coordinate);
  }
  return keys;
}

/// How far a coordinate may be from one of `numbers`, and still be the same place.
double tolerance_for(const std::vector<double>& numbers, bool is_one_axis) {
  double magnitude = 0;
  double spacing = std::numeric_limits<double>::infinity();
  for (std::size_t at = 0; at < numbers.size(); ++at) {
    if (std::isfinite(numbers[at])) magnitude = std::max(magnitude, std::abs(numbers[at]));
    if (at > 0) spacing = std::min(spacing, std::abs(numbers[at] - numbers[at - 1]));
  }
  if (!is_one_axis || std::isinf(spacing)) return rounding_share * magnitude;
  return std::clamp(rounding_share * magnitude, spacing / 1000, spacing / 4);
}

bool is_descending(const Coordinate& time) {
  const std::size_t last = time.shape().front() - 1;
  return read_numbers(time.variable, {{0}, {1}}).front() >
         read_numbers(time.variable, {{last}, {1}}).front();
}

std::optional<Variable> projection_of(Variable data) {
  const std::vector<std::string> names = words_in(data.text("grid_mapping"), " :");
  return names.empty() ? std::nullopt : find_variable(data.group, names.front());
}

void require_same_units(Variable own, Variable model, const std::string& model_path) {
  const auto unit_of = [](Variable variable) {
    const std::string units = variable.text("units");
    return units.empty() ? std::string{"no units"} : fmt::format("units '{}'", excerpt(units));
  };
  const std::string found = canonical_units(own.text("units"));
  const std::string expected = canonical_units(model.text("units"));
  const bool is_angle = found.starts_with("degrees") && expected.starts_with("degrees");
  if (found != expected && !(is_angle && (found == "degrees" || expected == "degrees"))) {
    fail(ErrorCode::io, "its {} has {}, but {} in {} has {}", own.name(), unit_of(own),
         model.name(), model_path, unit_of(model));
  }
}

void require_same_direction(Variable own, Variable model, const std::string& model_path) {
  const std::string direction = lower_case(own.text("positive"));
  const std::string model_direction = lower_case(model.text("positive"));
  if (!direction.empty() && !model_direction.empty() && direction != model_direction) {
    fail(ErrorCode::io, "its {} is positive {}, but {} in {} is positive {}", own.name(),
         excerpt(direction), model.name(), model_path, excerpt(model_direction));
  }
}

}  // namespace

void require_same_quantity(Variable own, Variable model, const std::string& model_path) {
  require_same_units(own, model, model_path);
  require_same_direction(own, model, model_path);
}

Pairing::Pairing(Variable own, Variable model, std::string model_path,
                 std::optional<std::size_t> free_axis)
    : own_{own},
      model_{model},
      model_path_{std::move(model_path)},
      free_axis_{free_axis},
      own_coordinates_{coordinates_of(own)},
      model_coordinates_{coordinates_of(model)} {
  pair_axes();
  for (const Coordinate& coordinate : model_coordinates_) find_direction(coordinate);
}

void Pairing::pair_axes() {
  const std::vector<Dimension> own = own_.dimensions();
  const std::vector<Dimension> model = model_.dimensions();
  if (own.size() != model.size()) {
    fail(ErrorCode::io, "it has shape {}, but {} has shape {}", to_string(own_.shape()),
         model_path_, to_string(model_.shape()));
  }
  std::vector<AxisKeys> own_keys = axis_keys_of(own_, own_coordinates_);
  const std::vector<AxisKeys> model_keys = axis_keys_of(model_, model_coordinates_);
  axes_.assign(model.size(), {unpaired});
  for (std::size_t way = 0; way < std::tuple_size_v<AxisKeys>; ++way) {
    for (std::size_t axis = 0; axis < model.size(); ++axis) {
      const std::string& key = model_keys[axis][way];
      const auto found =
          std::ranges::find_if(own_keys, [&](const AxisKeys& keys) { return keys[way] == key; });
      if (axes_[axis].source != unpaired || key.empty() || found == own_keys.end()) continue;
      axes_[axis].source = found - own_keys.begin();
      *found = {};
    }
  }
  for (std::size_t axis = 0; axis < model.size(); ++axis) {
    const Dimension& partner = own[axes_[axis].source];
    if (partner.length == model[axis].length || axis == free_axis_) continue;
    fail(ErrorCode::io, "its axis {} has length {}, but {} in {} has length {}", partner.name,
         partner.length, model[axis].name, model_path_, model[axis].length);
  }
}

bool Pairing::is_free(const Coordinate& coordinate, bool is_own) const {
  return free_axis_ &&
         std::ranges::count(coordinate.axes, is_own ? axes_[*free_axis_].source : *free_axis_) != 0;
}

void Pairing::find_direction(const Coordinate& model) {
  if (is_free(model, false)) return;
  const Coordinate* own = partner_of(model);
  if (own == nullptr || model.axes.size() != 1 || model.shape().front() < 2) return;
  bool& is_reversed = axes_[model.axes.front()].is_reversed;
  if (model.role == Role::time && own->role == Role::time && model.names_its_axis) {
    is_reversed = is_descending(*own) != is_descending(model);
  } else if (model.role == Role::place && !is_reversed && difference(*own, model)) {
    is_reversed = true;
    if (difference(*own, model)) is_reversed = false;
  }
}

const Coordinate* Pairing::partner_of(const Coordinate& model) const {
  std::vector<std::size_t> axes;
  axes.reserve(model.axes.size());
  for (const std::size_t axis : model.axes) axes.push_back(axes_[axis].source);
  const std::string quantity = quantity_of(model);
  const Coordinate* partner = nullptr;
  for (const Coordinate& own : own_coordinates_) {
    if (own.is_text() != model.is_text() || !std::ranges::is_permutation(own.axes, axes)) continue;
    if (own.name == model.name) return &own;
    if ((own.names_its_axis && model.names_its_axis) ||
        (!quantity.empty() && quantity_of(own) == quantity)) {
      partner = &own;
    }
  }
  return partner;
}

Alignment Pairing::alignment_of(const Coordinate& own, const Coordinate& model,
                                std::size_t extra_axes) const {
  std::vector<std::size_t> free = own.axes;
  std::vector<Alignment::Axis> axes;
  for (const std::size_t axis : model.axes) {
    const auto found = std::ranges::find(free, axes_[axis].source);
    axes.push_back({static_cast<std::size_t>(found - free.begin()), axes_[axis].is_reversed});
    *found = unpaired;
  }
  for (; extra_axes > 0; --extra_axes) axes.push_back({axes.size()});
  return Alignment{std::move(axes)};
}

std::optional<std::string> Pairing::difference(const Coordinate& own,
                                               const Coordinate& model) const {
  const auto describe = [&](const auto& found, const auto& expected) {
    return fmt::format("its {} is {} where {} in {} is {}", own.name, found, model.name,
                       model_path_, expected);
  };
  if (model.is_text()) {
    std::vector<std::string> found = read_texts(own);
    const std::vector<std::string> expected = read_texts(model);
    if (!alignment_of(own, model).is_identity()) std::ranges::reverse(found);
    const auto [left, right] = std::ranges::mismatch(found, expected);
    if (left == found.end()) return std::nullopt;
    return describe(fmt::format("'{}'", excerpt(*left)), fmt::format("'{}'", excerpt(*right)));
  }
  const bool is_exact = !is_inexact(scalar_for(own.variable.type())) &&
                        !is_inexact(scalar_for(model.variable.type()));
  const bool is_longitude = quantity_of(model) == "degrees_east";
  const Tiling tiles{model.shape(), {.c = true}, Count{std::size_t{1} << 18}};
  for (std::size_t tile = 0; tile < tiles.size(); ++tile) {
    const auto found = read_numbers(own.variable, tiles[tile], alignment_of(own, model));
    const auto expected = read_numbers(model.variable, tiles[tile]);
    const double tolerance = is_exact ? 0 : tolerance_for(expected, model.names_its_axis);
    for (std::size_t at = 0; at < found.size(); ++at) {
      // A missing coordinate gives NaN, and so no difference.
      double distance = std::abs(found[at] - expected[at]);
      if (is_longitude && distance > tolerance) {
        distance = std::abs(std::remainder(distance, 360)) - rounding_share * distance / 8;
      }
      if (distance > tolerance) return describe(found[at], expected[at]);
    }
  }
  return std::nullopt;
}

void Pairing::require_same_bounds(const Coordinate& own, const Coordinate& model) const {
  const std::optional<Variable> own_bounds = bounds_of(own.variable);
  const std::optional<Variable> model_bounds = bounds_of(model.variable);
  // Programs draw the edges between the same latitudes in several ways, above all at a pole.
  if (!own_bounds || !model_bounds || model.axes.size() > 1 || own.is_text() ||
      quantity_of(model).starts_with("degrees")) {
    return;
  }
  const Box whole = whole_of(model_bounds->shape());
  const auto found = read_numbers(*own_bounds, whole, alignment_of(own, model, 1));
  const auto expected = read_numbers(*model_bounds, whole);
  for (std::size_t at = 0; at < found.size(); at += 2) {
    const auto [low, high] = std::minmax(found[at], found[at + 1]);
    const auto [model_low, model_high] = std::minmax(expected[at], expected[at + 1]);
    const double tolerance = (model_high - model_low) / 100 + rounding_share * std::abs(model_high);
    if (std::abs(low - model_low) > tolerance || std::abs(high - model_high) > tolerance) {
      fail(ErrorCode::io, "a cell of its {} runs from {} to {}, but in {} from {} to {}", own.name,
           low, high, model_path_, model_low, model_high);
    }
  }
}

void Pairing::require_same_projection() const {
  const std::optional<Variable> own = projection_of(own_);
  const std::optional<Variable> model = projection_of(model_);
  if (!own || !model) return;
  const auto is_close = [](long double left, long double right) {
    return !(std::abs(left - right) > rounding_share * std::abs(right));
  };
  for (const auto& [name, type, length] : model->attributes()) {
    // Other text, such as WKT, spells one projection in many ways.
    if (!own->attribute(name) || name.starts_with('_') ||
        (scalar_for(type) == Scalar::none && name != "grid_mapping_name")) {
      continue;
    }
    if (name == "grid_mapping_name"
            ? own->text(name) != model->text(name)
            : !std::ranges::equal(own->numbers(name), model->numbers(name), is_close)) {
      fail(ErrorCode::io, "its projection has another {} than that of {}", name, model_path_);
    }
  }
}

void Pairing::require_same_places() const {
  require_same_projection();
  std::vector<bool> is_compared(axes_.size());  // For each of the variable's own axes.
  for (const Coordinate& model : model_coordinates_) {
    const Coordinate* own = partner_of(model);
    if (own == nullptr || is_free(model, false)) continue;
    if (model.role != Role::place && own->role != Role::place) continue;
    // Where one file names no unit, equal numbers settle it.
    if (own->variable.attribute("units") && model.variable.attribute("units")) {
      require_same_units(own->variable, model.variable, model_path_);
    }
    require_same_direction(own->variable, model.variable, model_path_);
    if (const auto text = difference(*own, model)) fail(ErrorCode::io, "{}", *text);
    require_same_bounds(*own, model);
    for (const std::size_t axis : own->axes) is_compared[axis] = true;
  }
  // An axis that only one file has places for could run either way in the other.
  const Shape shape = own_.shape();
  const auto require_compared = [&](const Coordinate& coordinate, std::size_t axis, bool is_own) {
    if (coordinate.role != Role::place || shape[axis] < 2 || is_compared[axis] ||
        is_free(coordinate, is_own))
      return;
    fail(ErrorCode::io, "{} has the coordinate {}, but {} has none like it",
         is_own ? "it" : model_path_, coordinate.name, is_own ? model_path_ : "this file");
  };
  for (const Coordinate& own : own_coordinates_) {
    for (const std::size_t axis : own.axes) require_compared(own, axis, true);
  }
  for (const Coordinate& model : model_coordinates_) {
    for (const std::size_t axis : model.axes) require_compared(model, axes_[axis].source, false);
  }
}

}  // namespace allfold::io::netcdf
