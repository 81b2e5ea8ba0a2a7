#pragma once

// Every access that the public functions make to a caller's memory.

#include "codec/codec.hpp"

namespace allfold::compression {

Bytes encode_stream(const codec::Grid& grid, std::span<const std::byte> values,
                    std::span<std::byte> out, int threads);

void decode_stream(const codec::Grid& grid, std::span<const std::byte> stream,
                   std::span<std::byte> values, int threads);

Bytes add_streams(const codec::Grid& grid, Count values, std::span<const std::byte> left,
                  std::span<const std::byte> right, std::span<std::byte> out, int threads);

codec::Extremes extremes_of(const codec::Grid& grid, std::span<const std::byte> values);

std::uint32_t checksum_of_stream(std::span<const std::byte> stream, int threads);

/// Moves a header into or out of a caller's buffer.
void copy_header(std::span<const std::byte> from, std::byte* to);

}  // namespace allfold::compression
