// xxHash picks its instructions when it is compiled. All of this copy is private to this file, so
// none of it can run on a CPU that lacks AVX2.
#include <cstddef>
#include <cstdint>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace allfold::compression {

std::uint64_t hash_with_avx2(const void* bytes, std::size_t size, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

}  // namespace allfold::compression
