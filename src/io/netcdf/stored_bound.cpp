#include "io/netcdf/stored_bound.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compress/bound.hpp"

namespace allfold::io::netcdf {
namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();

double as_stored(Variable variable, long double number) {
  return variable.type() == NC_FLOAT ? static_cast<float>(number) : static_cast<double>(number);
}

double number_or(Variable variable, const char* attribute, double otherwise) {
  const std::vector<long double> numbers = variable.numbers(attribute);
  return numbers.empty() ? otherwise : static_cast<double>(numbers.front());
}

/// An end of a valid range, which is itself valid.
struct Limit {
  double value;
  bool is_upper;

  [[nodiscard]] bool admits(double cell) const { return is_upper ? cell <= value : cell >= value; }
};

/// The values at which a cell's meaning changes. Readers differ on which limits count, and on
/// whether they are packed, so every reading is here.
struct Edges {
  Edges(Variable variable, double fill, double scale, double offset) {
    for (const double marker : markers_of(variable)) {
      if (marker != fill) markers.push_back(marker);
    }
    for (const char* name : {"valid_range", "valid_min", "valid_max"}) {
      bool is_upper = std::string_view{name} == "valid_max";
      for (const long double limit : variable.numbers(name)) {
        limits.push_back({as_stored(variable, limit), is_upper});
        if (scale != 1 || offset != 0) {
          limits.push_back(
              {as_stored(variable, (limit - offset) / scale), is_upper == (scale > 0)});
        }
        is_upper = true;
      }
    }
  }

  std::vector<double> markers;  ///< Besides the fill value.
  std::vector<Limit> limits;
};

/// What a variable's finite values, other than the fill value, are like.
struct ValueSpread {
  ValueSpread(const ChunkWalk& chunks, const Edges& edges, double fill)
      : limit_gaps(edges.limits.size(), infinite) {
    chunks.read([&](const Box& /*box*/, std::span<const std::byte> bytes) {
      if (chunks.variable().type() == NC_FLOAT) {
        add<float>(bytes, edges, fill);
      } else {
        add<double>(bytes, edges, fill);
      }
    });
  }

  template <class T>
  void add(std::span<const std::byte> bytes, const Edges& edges, double fill) {
    for (const double value :
         std::span{reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)}) {
      if (value == fill || !std::isfinite(value)) continue;
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
      bool is_valid = true;
      for (std::size_t at = 0; at < limit_gaps.size(); ++at) {
        is_valid &= edges.limits[at].admits(value);
        limit_gaps[at] = std::min(limit_gaps[at], std::abs(value - edges.limits[at].value));
      }
      bool is_marker = false;
      for (const double marker : edges.markers) {
        is_marker |= value == marker;
        // A marker cannot move by less than the step to the next number of its type.
        const double step = std::abs(value) * std::numeric_limits<T>::epsilon() / 4;
        marker_gap = std::min(marker_gap, value == marker ? step : std::abs(value - marker));
      }
      if (is_marker) continue;
      largest = std::max(largest, std::abs(value));
      if (is_valid) data.add(value);
    }
  }

  codec::Extremes data;  ///< Without the markers and the invalid values.
  double largest = 0;    ///< In magnitude, without the markers.
  double lowest = infinite;
  double highest = -infinite;
  double marker_gap = infinite;    ///< A smaller move makes and unmakes no marker.
  std::vector<double> limit_gaps;  ///< From each limit to the nearest value.
};

}  // namespace

std::vector<double> markers_of(Variable variable) {
  std::vector<double> markers;
  for (const char* name : {"_FillValue", "missing_value"}) {
    for (const long double number : variable.numbers(name)) {
      markers.push_back(as_stored(variable, number));
    }
  }
  if (!variable.attribute("_FillValue")) markers.push_back(as_stored(variable, NC_FILL_DOUBLE));
  // The codec keeps these anyway.
  std::erase_if(markers, [](double marker) { return !std::isfinite(marker); });
  return markers;
}

StoredBound stored_bound(const ChunkWalk& chunks, const VariableBound& wanted, double fill) {
  if (wanted.value == 0) return {};
  const Variable variable = chunks.variable();
  const double scale = number_or(variable, "scale_factor", 1);
  const double offset = number_or(variable, "add_offset", 0);
  if (!std::isnormal(scale) || !std::isfinite(offset)) return {0, "its packing is not valid"};
  const bool is_packed = scale != 1 || offset != 0;
  const Edges edges{variable, fill, scale, offset};
  if (!wanted.is_relative && !is_packed && edges.markers.empty() && edges.limits.empty()) {
    return {wanted.value, {}};
  }

  const ValueSpread spread{chunks, edges, fill};
  double bound = wanted.is_relative
                     ? compression::absolute_bound(wanted.value, spread.data)
                     : std::min(wanted.value / std::abs(scale), std::numeric_limits<double>::max());
  if (bound == 0) return {};
  if (is_packed) {
    // A reader rounds twice as it unpacks, in no less than the variable's precision.
    const double epsilon = variable.type() == NC_FLOAT ? std::numeric_limits<float>::epsilon()
                                                       : std::numeric_limits<double>::epsilon();
    bound -= 3 * epsilon * (spread.largest + bound + std::abs(offset / scale));
    if (!(bound > 0)) return {0, "unpacking it rounds by as much as the bound"};
  }
  if (spread.marker_gap <= bound) {
    return {0, "it has several missing values, and the bound could make or unmake one"};
  }
  for (std::size_t at = 0; at < edges.limits.size(); ++at) {
    // The filter keeps values within their own range, so it takes some on each side to cross.
    const Limit limit = edges.limits[at];
    if (limit.admits(spread.lowest) != limit.admits(spread.highest) &&
        spread.limit_gaps[at] <= bound) {
      return {0, "the bound could move values across a limit of its valid range"};
    }
  }
  return {bound, {}};
}

}  // namespace allfold::io::netcdf
