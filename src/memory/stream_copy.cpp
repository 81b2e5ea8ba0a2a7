#include "memory/stream_copy.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "memory/allocation.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace allfold::memory {

void stream_copy(std::span<const std::byte> from, std::byte* to) {
  std::size_t done = 0;
#ifdef __SSE2__
  // Write-combining fills whole lines, so 16-byte stores are as fast as wider ones.
  done = std::min(from.size(), (0 - reinterpret_cast<std::uintptr_t>(to)) % cache_line);
  std::memcpy(to, from.data(), done);
  for (; from.size() - done >= cache_line; done += cache_line) {
#pragma GCC unroll 4
    for (std::size_t at = done; at < done + cache_line; at += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from.data() + at)));
    }
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from.data() + done, from.size() - done);
}

}  // namespace allfold::memory
