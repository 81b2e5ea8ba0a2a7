#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "memory/device/codec_job.hpp"

namespace allfold::compression {

/// XXH3, of 64 bits.
std::uint64_t hash(std::span<const std::byte> bytes, std::uint64_t seed = 0);

/// The sum of the hashes of blocks, each seeded with its number, so that threads can share the
/// work.
std::uint64_t hash_in_blocks(std::span<const std::byte> bytes, int threads);

/// XXH3's default secret.
memory::HashSecret hash_secret();

}  // namespace allfold::compression
