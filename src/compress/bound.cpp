#include "compress/bound.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace allfold::compression {

void check_bound(std::string_view name, double bound) {
  if (!std::isfinite(bound) || bound < 0) {
    fail(ErrorCode::invalid_argument, "{} is {}, but must be a finite number, 0 or more", name,
         bound);
  }
}

double absolute_bound(double fraction, codec::Range range) {
  // A range of doubles can pass the largest double, and each of three steps can round up.
  constexpr double margin = 1 - 0x1p-50;
  const double width = range.highest - range.lowest;
  const double bound =
      std::isinf(width) ? fraction * range.highest - fraction * range.lowest : fraction * width;
  return std::nextafter(std::min(bound, std::numeric_limits<double>::max()) * margin, 0.0);
}

}  // namespace allfold::compression
