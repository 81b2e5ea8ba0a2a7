#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>

#include "allfold/export.hpp"

namespace allfold::detail {

/// `In` is the element of an input span that goes with an output span of `Out`.
template <class In, class Out>
concept InputFor = std::same_as<std::remove_const_t<In>, Out>;

/// Throws `invalid_count` unless the span `name` holds `blocks` times `block` items.
ALLFOLD_API void require_length(const char* function, const char* name, std::size_t length,
                                std::size_t block, std::size_t blocks = 1);

/// Throws `invalid_count` unless there is a count for each rank, and they add up to `length`.
ALLFOLD_API void require_blocks(const char* function, const char* name, std::size_t length,
                                std::span<const std::size_t> counts, std::size_t ranks);

}  // namespace allfold::detail
