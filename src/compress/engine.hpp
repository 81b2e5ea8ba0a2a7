#pragma once

// Every access that the public functions make to a caller's memory, which may be a GPU's.

#include "codec/compact/compact.hpp"
#include "compress/buffer_header.hpp"

namespace allfold::compression {

using Input = std::span<const std::byte>;

struct Opened {
  BufferHeader header;
  Input stream;
};

/// The starts of buffers, padded with zeros. Together they take one wait for a GPU.
std::array<HeaderBytes, 2> fetch_headers(Input first, Input second = {});

/// These two write a whole buffer with the terms of `info`, and give its size.
std::size_t encode_buffer(const CompressedInfo& info, codec::Lags lags, Input values,
                          std::span<std::byte> out, int threads);
std::size_t add_buffers(const CompressedInfo& info, const Opened& left, const Opened& right,
                        std::span<std::byte> out, int threads);

void decode_buffer(const Opened& buffer, std::span<std::byte> values, int threads);

codec::Extremes extremes_of(const codec::Grid& grid, Input values);

}  // namespace allfold::compression
