#include "compress/checksum.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "core/threads.hpp"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>
// Where xxHash was built with it, this makes its functions pick their instructions at run time.
#if __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

namespace allfold::compression {

std::uint64_t hash(std::span<const std::byte> bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t hash_in_blocks(std::span<const std::byte> bytes, int threads) {
  constexpr std::size_t block_size = memory::hashed_block_size;
  const std::size_t blocks = (bytes.size() + block_size - 1) / block_size;
  static const int cores = std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  const int team = blocks < 16 ? 1 : std::min(threads, cores);
  std::atomic<std::uint64_t> total = 0;
  run_on_threads(team, [&](int member) {
    for (std::size_t block = member; block < blocks; block += team) {
      const auto rest = bytes.subspan(block * block_size);
      total += hash(rest.first(std::min(rest.size(), block_size)), block);
    }
  });
  return total;
}

memory::HashSecret hash_secret() {
  memory::HashSecret secret{};
  XXH3_generateSecret_fromSeed(secret.data(), 0);
  return secret;
}

}  // namespace allfold::compression
