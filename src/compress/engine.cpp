#include "compress/engine.hpp"

#include "codec/grid.hpp"
#include "compress/checksum.hpp"
#include "memory/allocation.hpp"
#include "memory/device/device_coder.hpp"
#include "memory/device/reachable.hpp"

namespace allfold::compression {
namespace {

using memory::DeviceCoder;
using memory::gpu_holding;
using memory::Reachable;

}  // namespace

Bytes encode_stream(const codec::Grid& grid, std::span<const std::byte> values,
                    std::span<std::byte> out, int threads) {
  const int gpu = gpu_holding({values, out});
  if (gpu < 0) return codec::encode(grid, values, out, threads);
  const Count count = codec::count_values(grid.scalar, values);
  const Reachable input{values, gpu, Reachable::Use::read};
  const Reachable output{
      out.first(std::min(out.size(), codec::max_stream_size(grid, count).value())), gpu,
      Reachable::Use::write};
  const Bytes size = DeviceCoder{gpu, grid, count}.encode(input.bytes(), output.bytes());
  output.hand_back(size);
  return size;
}

void decode_stream(const codec::Grid& grid, std::span<const std::byte> stream,
                   std::span<std::byte> values, int threads) {
  const int gpu = gpu_holding({values, stream});
  if (gpu < 0) return codec::decode(grid, stream, values, threads);
  const Reachable input{stream, gpu, Reachable::Use::read};
  const Reachable output{values, gpu, Reachable::Use::write};
  DeviceCoder{gpu, grid, codec::count_values(grid.scalar, values)}.decode(input.bytes(),
                                                                          output.bytes());
  output.hand_back(Bytes{values.size()});
}

Bytes add_streams(const codec::Grid& grid, Count values, std::span<const std::byte> left,
                  std::span<const std::byte> right, std::span<std::byte> out, int threads) {
  const int gpu = gpu_holding({out, left, right});
  if (gpu < 0) return codec::combine(grid, sum, values, left, right, out, threads);
  const Reachable first{left, gpu, Reachable::Use::read};
  const Reachable second{right, gpu, Reachable::Use::read};
  const Reachable output{out.first(std::min(out.size(), codec::max_sum_size(grid, values).value())),
                         gpu, Reachable::Use::write};
  const Bytes size = DeviceCoder{gpu, grid, values}.combine(sum, {first.bytes(), true},
                                                            {second.bytes(), true}, output.bytes());
  output.hand_back(size);
  return size;
}

codec::Extremes extremes_of(const codec::Grid& grid, std::span<const std::byte> values) {
  const int gpu = gpu_holding({values});
  if (gpu < 0) return codec::find_extremes(grid.scalar, values, grid.fill);
  return DeviceCoder{gpu, grid, codec::count_values(grid.scalar, values)}.find_extremes(values);
}

std::uint32_t checksum_of_stream(std::span<const std::byte> stream, int threads) {
  if (gpu_holding({stream}) < 0) return static_cast<std::uint32_t>(hash_in_blocks(stream, threads));
  const memory::Allocation piece{Bytes{std::min(stream.size(), 64 * hashed_block_size)}};
  std::uint64_t total = 0;
  for (std::size_t done = 0; done < stream.size(); done += piece.size()) {
    const std::size_t size = std::min(piece.size(), stream.size() - done);
    memory::copy_anywhere(stream.subspan(done, size), piece.data());
    total += hash_in_blocks(piece.bytes().first(size), threads, done / hashed_block_size);
  }
  return static_cast<std::uint32_t>(total);
}

void copy_header(std::span<const std::byte> from, std::byte* to) {
  memory::copy_anywhere(from, to);
}

}  // namespace allfold::compression
