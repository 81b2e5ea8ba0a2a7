#include "compress/engine.hpp"

#include <algorithm>

#include "compress/checksum.hpp"

namespace allfold::compression {

Bytes encode_stream(const codec::Grid& grid, std::span<const std::byte> values,
                    std::span<std::byte> out, int threads) {
  return codec::encode(grid, values, out, threads);
}

void decode_stream(const codec::Grid& grid, std::span<const std::byte> stream,
                   std::span<std::byte> values, int threads) {
  codec::decode(grid, stream, values, threads);
}

Bytes add_streams(const codec::Grid& grid, Count values, std::span<const std::byte> left,
                  std::span<const std::byte> right, std::span<std::byte> out, int threads) {
  return codec::combine(grid, sum, values, left, right, out, threads);
}

codec::Range range_of(const codec::Grid& grid, std::span<const std::byte> values) {
  return codec::finite_range(grid.scalar, values, grid.fill);
}

std::uint32_t checksum_of_stream(std::span<const std::byte> stream, int threads) {
  return static_cast<std::uint32_t>(hash_in_blocks(stream, threads));
}

void copy_header(std::span<const std::byte> from, std::byte* to) { std::ranges::copy(from, to); }

}  // namespace allfold::compression
