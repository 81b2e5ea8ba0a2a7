#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace allfold::compression {

/// XXH3, of 64 bits.
std::uint64_t hash(std::span<const std::byte> bytes, std::uint64_t seed = 0);

inline constexpr std::size_t hashed_block_size = std::size_t{1} << 16;

/// The sum of the hashes of blocks, each seeded with its number, so that threads can
/// share the work.
std::uint64_t hash_in_blocks(std::span<const std::byte> bytes, int threads,
                             std::size_t first_block = 0);

}  // namespace allfold::compression
