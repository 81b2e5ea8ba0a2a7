#include "compress/engine.hpp"

#include <algorithm>

#include "codec/grid.hpp"
#include "compress/checksum.hpp"
#include "memory/allocation.hpp"
#include "memory/device/device_coder.hpp"

namespace allfold::compression {
namespace {

using memory::DeviceCoder;
using memory::gpu_holding;

constexpr auto after_default_stream = memory::Reach::Order::after_default_stream;

/// Bytes where the CPU can reach them, as only it has the compact codec.
class OnHost {
 public:
  OnHost(Input bytes, bool is_read)
      : original_{const_cast<std::byte*>(bytes.data()), bytes.size()} {
    if (gpu_holding({bytes}) < 0) return;
    copy_ = memory::Allocation{Bytes{bytes.size()}};
    if (is_read) memory::copy_anywhere(bytes, copy_.bytes());
  }

  [[nodiscard]] std::span<std::byte> bytes() const {
    return copy_.size() != 0 ? copy_.bytes() : original_;
  }
  [[nodiscard]] std::size_t hand_back(std::size_t size) const {
    if (copy_.size() != 0) memory::copy_anywhere(copy_.bytes().first(size), original_.first(size));
    return size;
  }

 private:
  std::span<std::byte> original_;
  memory::Allocation copy_;
};

DeviceCoder coder_for(int gpu, const CompressedInfo& info) {
  return {gpu, after_default_stream, grid_of(info), Count{info.count}, hash_secret()};
}

DeviceCoder::Operand operand_of(const Opened& buffer) {
  const auto& [info, checksum] = buffer.header;
  return {buffer.stream, true, info.has_checksum ? std::optional{checksum} : std::nullopt};
}

memory::Seal seal_of(const CompressedInfo& info) {
  return {format_header({info}), size_offset, info.has_checksum};
}

std::uint32_t checksum_of_stream(Input stream, int threads) {
  return static_cast<std::uint32_t>(hash_in_blocks(stream, threads));
}

Input checked_stream(const Opened& buffer, int threads) {
  if (buffer.header.info.has_checksum &&
      checksum_of_stream(buffer.stream, threads) != buffer.header.stream_checksum)
    fail(ErrorCode::io, "the buffer is damaged: its checksum does not match");
  return buffer.stream;
}

/// Puts the header in front of the stream that is already in `out`.
std::size_t seal_on_host(CompressedInfo info, Bytes stream, std::span<std::byte> out, int threads) {
  info.size = header_size + stream.value();
  const std::uint32_t checksum =
      info.has_checksum ? checksum_of_stream(out.subspan(header_size, stream.value()), threads) : 0;
  std::ranges::copy(format_header({info, checksum}), out.begin());
  return info.size;
}

}  // namespace

std::array<HeaderBytes, 2> fetch_headers(Input first, Input second) {
  std::array starts{first.first(std::min(first.size(), header_size)),
                    second.first(std::min(second.size(), header_size))};
  std::optional<memory::Reach> reach;
  if (const int gpu = gpu_holding({first, second}); gpu >= 0) {
    std::byte* pinned = reach.emplace(gpu, after_default_stream).notes();
    for (Input& start : starts) {
      reach->queue().copy(reach->input(start), pinned, start.size());
      start = {std::exchange(pinned, pinned + header_size), start.size()};
    }
    reach->queue().synchronize();
  }
  std::array<HeaderBytes, 2> headers{};
  for (const int which : {0, 1}) std::ranges::copy(starts.at(which), headers.at(which).begin());
  return headers;
}

std::size_t encode_buffer(const CompressedInfo& info, codec::Lags lags, Input values,
                          std::span<std::byte> out, int threads) {
  if (info.is_compact) {
    const OnHost input{values, true};
    const OnHost output{out, false};
    const Bytes stream = codec::encode_compact(grid_of(info), lags, input.bytes(),
                                               output.bytes().subspan(header_size), threads);
    return output.hand_back(seal_on_host(info, stream, output.bytes(), threads));
  }
  if (const int gpu = gpu_holding({values, out}); gpu >= 0)
    return header_size + coder_for(gpu, info).encode(values, out, seal_of(info)).value();
  return seal_on_host(info, codec::encode(grid_of(info), values, out.subspan(header_size), threads),
                      out, threads);
}

std::size_t add_buffers(const CompressedInfo& info, const Opened& left, const Opened& right,
                        std::span<std::byte> out, int threads) {
  if (const int gpu = gpu_holding({out, left.stream, right.stream}); gpu >= 0)
    return header_size + coder_for(gpu, info)
                             .combine(sum, operand_of(left), operand_of(right), out, seal_of(info))
                             .value();
  const Input first = named("left", [&] { return checked_stream(left, threads); });
  const Input second = named("right", [&] { return checked_stream(right, threads); });
  const Bytes size = codec::combine(grid_of(info), sum, Count{info.count}, first, second,
                                    out.subspan(header_size), threads);
  return seal_on_host(info, size, out, threads);
}

void decode_buffer(const Opened& buffer, std::span<std::byte> values, int threads) {
  if (buffer.header.info.is_compact) {
    const OnHost input{buffer.stream, true};
    const OnHost output{values, false};
    codec::decode_compact(grid_of(buffer.header.info),
                          checked_stream({buffer.header, input.bytes()}, threads), output.bytes(),
                          threads);
    return void(output.hand_back(values.size()));
  }
  if (const int gpu = gpu_holding({values, buffer.stream}); gpu >= 0)
    return coder_for(gpu, buffer.header.info).decode(operand_of(buffer), values);
  codec::decode(grid_of(buffer.header.info), checked_stream(buffer, threads), values, threads);
}

codec::Extremes extremes_of(const codec::Grid& grid, Input values) {
  const int gpu = gpu_holding({values});
  if (gpu < 0) return codec::find_extremes(grid.scalar, values, grid.fill);
  return DeviceCoder{gpu, after_default_stream, grid, codec::count_values(grid.scalar, values)}
      .find_extremes(values);
}

}  // namespace allfold::compression
