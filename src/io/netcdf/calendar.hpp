#pragma once

#include <string>

namespace allfold::io::netcdf {

/// A time coordinate's attributes, such as "days since 2000-01-01" and "noleap".
struct TimeUnits {
  std::string units;
  std::string calendar;

  /// Whether the units count from a date.
  [[nodiscard]] bool has_epoch() const;
};

struct TimeConversion {
  long double scale = 1;
  long double offset = 0;

  [[nodiscard]] double operator()(double time) const {
    return static_cast<double>(time * scale + offset);
  }
};

/// Throws `io` if the two do not measure one time line, or cannot be understood.
TimeConversion time_conversion(const TimeUnits& from, const TimeUnits& to);

}  // namespace allfold::io::netcdf
