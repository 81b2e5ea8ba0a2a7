// The libFuzzer target for compressed streams. It also stops if two SIMD targets disagree.
#include <cstdlib>

#include "codec/chunk_layout.hpp"
#include "hostile_streams.hpp"

/// The first byte chooses the grid and the op, and the rest is a stream of one chunk.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace allfold;
  if (size < 1 + codec::header_size) return 0;
  const auto scalar = static_cast<Scalar>(static_cast<int>(Scalar::float16) + data[0] % 4);
  const auto fill = (data[0] & 4) != 0 ? std::optional{-999.0} : std::nullopt;
  const codec::Grid grid{scalar, (data[0] & 8) != 0 ? 0 : 0.01, fill, 2};
  const BuiltinOp op = std::array{sum, sum, min, max}[data[0] >> 4 & 3];
  const auto stream = std::as_bytes(std::span{data + 1, size - 1});
  const std::size_t count = codec::read_header(stream.data()).count;
  if (testing::try_stream(grid, op, count, stream) == testing::Verdict::targets_disagree) {
    std::abort();
  }
  return 0;
}
