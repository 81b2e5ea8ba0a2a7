#pragma once

#include <cstddef>

namespace allfold {

/// How many parts of `each` it takes to hold `count`. Device code uses it too.
constexpr std::size_t divide_up(std::size_t count, std::size_t each) {
  return count / each + (count % each != 0 ? 1 : 0);
}

}  // namespace allfold
