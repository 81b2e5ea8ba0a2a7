#include "compress/bound.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace allfold::compression {
namespace {

struct Range {
  double lowest;
  double highest;

  /// A whole width can pass the largest double.
  [[nodiscard]] double half_width() const { return highest / 2 - lowest / 2; }
};

bool is_customary_fill(double value) {
  constexpr std::array<float, 13> magnitudes{99,      99.9F, 99.99F, 999,   999.9F, 999.99F, 9999,
                                             9999.9F, 99999, 999999, 32767, 32768,  65535};
  return std::ranges::count(magnitudes, static_cast<float>(std::abs(value))) != 0;
}

/// Whether `value`, the nearest one outside `rest`, lies too far from it to be data.
bool stands_apart(double value, Range rest) {
  const Range gap = value < rest.lowest ? Range{value, rest.lowest} : Range{rest.highest, value};
  if (is_customary_fill(value)) return gap.half_width() > rest.half_width() / 16;
  if (rest.lowest != rest.highest) return gap.half_width() > 4 * rest.half_width();
  // A constant has no width to judge by, and a mask of 0 and 1 should keep its range.
  return std::abs(value) > (rest.lowest == 0 ? 1e9 : 256 * std::abs(rest.lowest));
}

/// Both ends are judged together, as a fill value at one would hide another at the other.
Range range_without_fills(const codec::Extremes& extremes) {
  const auto& [lowest, highest] = extremes;
  if (lowest[0] > highest[0]) return {0, 0};
  Range narrowest{lowest[0], highest[0]};
  for (int below = 0; below < codec::Extremes::depth; ++below) {
    for (int above = 0; above < codec::Extremes::depth; ++above) {
      const Range rest{lowest[below], highest[above]};
      if (rest.lowest <= rest.highest && rest.half_width() < narrowest.half_width() &&
          (below == 0 || stands_apart(lowest[below - 1], rest)) &&
          (above == 0 || stands_apart(highest[above - 1], rest))) {
        narrowest = rest;
      }
    }
  }
  return narrowest;
}

}  // namespace

void check_bound(std::string_view name, double bound) {
  if (!std::isfinite(bound) || bound < 0) {
    fail(ErrorCode::invalid_argument, "{} is {}, but must be a finite number, 0 or more", name,
         bound);
  }
}

double absolute_bound(double fraction, const codec::Extremes& extremes) {
  const Range range = range_without_fills(extremes);
  // A range of doubles can pass the largest double, and each of three steps can round up.
  constexpr double margin = 1 - 0x1p-50;
  const double width = range.highest - range.lowest;
  const double bound =
      std::isinf(width) ? fraction * range.highest - fraction * range.lowest : fraction * width;
  return std::nextafter(std::min(bound, std::numeric_limits<double>::max()) * margin, 0.0);
}

}  // namespace allfold::compression
