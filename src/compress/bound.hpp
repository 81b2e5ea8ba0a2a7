#pragma once

#include <string_view>

#include "codec/codec.hpp"

namespace allfold::compression {

/// Throws `invalid_argument` unless the bound called `name` is finite and not negative.
void check_bound(std::string_view name, double bound);

/// `fraction` of the range, rounded down.
double absolute_bound(double fraction, codec::Range range);

}  // namespace allfold::compression
