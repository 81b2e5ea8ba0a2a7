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
    // A load would wait for an earlier store to the same place in another page.
    const auto* in = reinterpret_cast<const __m128i*>(from.data() + done);
    const __m128i line[]{_mm_loadu_si128(in), _mm_loadu_si128(in + 1), _mm_loadu_si128(in + 2),
                         _mm_loadu_si128(in + 3)};
#pragma GCC unroll 4
    for (int part = 0; part < 4; ++part)
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + done) + part, line[part]);
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from.data() + done, from.size() - done);
}

}  // namespace allfold::memory
