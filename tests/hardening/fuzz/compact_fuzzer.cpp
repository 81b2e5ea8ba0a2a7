// The libFuzzer target for compact streams. Few inputs are valid streams, so each is taken as
// values, whose stream then has two bytes changed.
#include <cstdlib>
#include <vector>

#include "codec/compact/compact.hpp"
#include "core/scalar_table.hpp"
#include "hostile_streams.hpp"

/// The first byte chooses the grid and the shape, and the next four say what to change.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace allfold;
  constexpr std::size_t choices = 5;
  if (size < choices) return 0;
  const codec::Grid grid{static_cast<Scalar>(static_cast<int>(Scalar::float16) + data[0] % 4),
                         std::array{0.01, 0.0, 1e-12, 5.0}[data[0] >> 3 & 3],
                         (data[0] & 4) != 0 ? std::optional{-999.0} : std::nullopt};
  const codec::Lags lags{(data[0] & 32) != 0 ? 20U : 0, (data[0] & 96) == 96 ? 40U : 0};
  const std::size_t count = (size - choices) / traits_of(grid.scalar).size;
  const auto values = std::as_bytes(std::span{data + choices, count * traits_of(grid.scalar).size});
  std::vector<std::byte> room(codec::max_compact_size(grid.scalar, Count{count}).value());
  room.resize(encode_compact(grid, lags, values, room).value());
  std::vector<std::byte> stream = room;  // With no room to spare, so that the sanitizer sees more.
  stream[data[1] % stream.size()] ^= std::byte{data[2]};
  stream[stream.size() * data[3] / 256] ^= std::byte{data[4]};
  if (testing::try_compact_stream(grid, count, stream) == testing::Verdict::targets_disagree)
    std::abort();
  return 0;
}
