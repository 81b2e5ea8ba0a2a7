// The libFuzzer target for compressed streams. It also stops if two SIMD targets disagree.
#include <cstdlib>
#include <vector>

#include "codec/chunk_layout.hpp"
#include "codec/coder.hpp"
#include "core/scalar_table.hpp"
#include "hostile_streams.hpp"

namespace {

using namespace allfold;

codec::Grid grid_for(std::uint8_t choice) {
  const auto scalar = static_cast<Scalar>(static_cast<int>(Scalar::float16) + choice % 4);
  const auto fill = (choice & 4) != 0 ? std::optional{-999.0} : std::nullopt;
  return {scalar, (choice & 8) != 0 ? 0 : 0.01, fill, 2};
}

/// Few inputs are valid streams. So some are taken as values, whose stream then has a byte changed.
std::vector<std::byte> altered_stream_of(const codec::Grid& grid,
                                         std::span<const std::byte> input) {
  const std::size_t size = traits_of(grid.scalar).size;
  const std::span values = input.subspan(2, (input.size() - 2) / size * size);
  std::vector<std::byte> stream(codec::max_stream_size(grid, Count{values.size() / size}).value());
  stream.resize(codec::Coder{grid, 1, "reference"}.encode(values, stream).value());
  if (!stream.empty()) stream[static_cast<std::size_t>(input[0]) % stream.size()] ^= input[1];
  return stream;
}

}  // namespace

/// The first byte chooses the grid, the op, and what the rest is.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 1 + codec::header_size) return 0;
  const codec::Grid grid = grid_for(data[0]);
  const BuiltinOp op = std::array{sum, sum, min, max}[data[0] >> 4 & 3];
  const auto rest = std::as_bytes(std::span{data + 1, size - 1});
  const std::vector<std::byte> stream =
      (data[0] & 64) != 0 ? altered_stream_of(grid, rest) : std::vector(rest.begin(), rest.end());
  if (stream.empty()) return 0;
  const std::size_t count = codec::read_header(stream.data()).count;
  if (testing::try_stream(grid, op, count, stream) == testing::Verdict::targets_disagree) {
    std::abort();
  }
  return 0;
}
