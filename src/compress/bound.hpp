#pragma once

#include <string_view>

#include "codec/codec.hpp"

namespace allfold::compression {

/// Throws `invalid_argument` unless the bound called `name` is finite and not negative.
void check_bound(std::string_view name, double bound);

/// `fraction` of the range, rounded down. Values that look like fill values are left out of the
/// range: if they are real after all, the bound is only tighter than it had to be.
double absolute_bound(double fraction, const codec::Extremes& extremes);

}  // namespace allfold::compression
