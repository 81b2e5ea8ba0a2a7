#include "io/netcdf/result_coordinates.hpp"

#include <algorithm>
#include <cmath>

#include "io/file.hpp"
#include "io/netcdf/pairing.hpp"

namespace allfold::io::netcdf {
namespace {

/// A file's times, and their earliest and latest bounds. A time without bounds is an instant.
struct Times {
  std::vector<double> values;
  std::vector<double> bounds;
};

Times read_times(const Coordinate& own, const Coordinate& model, const Pairing& pairing,
                 Shape shape) {
  const TimeConversion convert =
      time_conversion(time_units_of(own.variable), time_units_of(model.variable));
  Times times{read_numbers(own.variable, whole_of(shape), pairing.alignment_of(own, model))};
  shape.push_back(2);
  if (const auto bounds = bounds_of(own.variable)) {
    times.bounds = read_numbers(*bounds, whole_of(shape), pairing.alignment_of(own, model, 1));
  }
  times.bounds.resize(2 * times.values.size(), std::nan(""));
  for (std::size_t at = 0; at < times.values.size(); ++at) {
    double& first = times.bounds[2 * at];
    double& last = times.bounds[2 * at + 1];
    if (std::isnan(first) || std::isnan(last)) first = last = times.values[at];
    if (first > last) std::swap(first, last);
  }
  std::ranges::transform(times.values, times.values.begin(), convert);
  std::ranges::transform(times.bounds, times.bounds.begin(), convert);
  return times;
}

bool are_same(const std::vector<double>& left, const std::vector<double>& right) {
  return std::ranges::equal(left, right, [](double one, double other) {
    return one == other || (std::isnan(one) && std::isnan(other));
  });
}

/// What the files have said so far of one of the first file's times or labels.
struct Survey {
  Coordinate model;
  bool is_folded = false;  ///< Whether all its values become one.
  Times first = {};
  std::vector<double> bounds = {};
  bool is_spanned = false;
  bool is_dropped = false;

  void widen(const Times& times) {
    is_spanned = true;
    bounds.resize(2, std::nan(""));
    for (const double bound : times.bounds) {
      bounds[0] = std::fmin(bounds[0], bound);
      bounds[1] = std::fmax(bounds[1], bound);
    }
  }

  void add(const Pairing& pairing) {
    if (is_dropped) return;
    const Coordinate* own = pairing.partner_of(model);
    if (own != nullptr && is_folded) return widen(read_times(*own, model, pairing, own->shape()));
    if (own == nullptr || model.role == Role::label) {
      is_dropped = own == nullptr || pairing.difference(*own, model).has_value();
      return;
    }
    const Times times = read_times(*own, model, pairing, model.shape());
    if (bounds.empty()) {
      first = times;
      bounds = times.bounds;
    }
    is_spanned |= !are_same(times.values, first.values) || !are_same(times.bounds, first.bounds);
    for (std::size_t at = 0; at < bounds.size(); at += 2) {
      bounds[at] = std::fmin(bounds[at], times.bounds[at]);
      bounds[at + 1] = std::fmax(bounds[at + 1], times.bounds[at + 1]);
    }
  }
};

}  // namespace

std::vector<double> TimeSpan::middles() const {
  // Halfway between two dates that are written as digits, YYYYMMDD, there is no date.
  const bool is_digits = time.variable.text("units").find_first_of("%Y") != std::string::npos &&
                         !time_units_of(time.variable).has_epoch();
  std::vector<double> values(bounds.size() / 2);
  for (std::size_t at = 0; at < values.size(); ++at) {
    values[at] = is_digits ? bounds[2 * at] : bounds[2 * at] / 2 + bounds[2 * at + 1] / 2;
  }
  return values;
}

ResultCoordinates result_coordinates(Variable first, const std::string& name,
                                     std::span<const std::string> paths,
                                     const std::optional<std::string>& over) {
  const std::optional<std::size_t> axis = axis_of(first, over);
  ResultCoordinates result;
  if (axis) result.folded_dimension = first.dimensions()[*axis].id;
  std::vector<Survey> surveys;
  for (const Coordinate& coordinate : coordinates_of(first)) {
    if (!axis || std::ranges::count(coordinate.axes, *axis) == 0) {
      if (coordinate.role != Role::place) surveys.push_back({coordinate});
    } else if (!coordinate.is_text() && coordinate.axes.size() == 1 &&
               (coordinate.names_its_axis || coordinate.role == Role::time)) {
      surveys.push_back({coordinate, true});
    }
  }
  if (surveys.empty()) return result;
  for (const std::string& path : paths) {
    about_file("cannot give the result a time, for " + path, [&] {
      const auto dataset = open_shared(path);
      const Pairing pairing{dataset->variable(name), first, paths.front(), axis};
      for (Survey& survey : surveys) survey.add(pairing);
    });
  }
  for (Survey& survey : surveys) {
    if (survey.is_dropped) {
      result.dropped.push_back(survey.model.variable);
    } else if (survey.is_spanned) {
      result.spans.push_back({survey.model, std::move(survey.bounds)});
    }
  }
  return result;
}

}  // namespace allfold::io::netcdf
