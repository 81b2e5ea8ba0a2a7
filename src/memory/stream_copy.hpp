#pragma once

#include <cstddef>
#include <span>

namespace allfold::memory {

/// Copies past the cache, where the CPU can, which saves reading the lines that it overwrites.
/// The stores are ordered before any later one.
void stream_copy(std::span<const std::byte> from, std::byte* to);

}  // namespace allfold::memory
