// The libFuzzer target for .npy files, .afz files and compressed buffers.
#include <cstdint>

#include "hostile_input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  allfold::testing::read_whole(allfold::testing::resealed({data, data + size}));
  return 0;
}
