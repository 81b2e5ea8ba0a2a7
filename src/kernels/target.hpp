#pragma once

#include <string_view>
#include <vector>

namespace allfold::kernels {

/// The SIMD target in use: the best that this CPU has, unless ALLFOLD_SIMD names another.
std::string_view active_target();

/// The targets that this build can run on this CPU, best first and "reference" last.
std::vector<std::string_view> available_targets();

}  // namespace allfold::kernels
