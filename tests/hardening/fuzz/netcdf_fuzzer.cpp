// The libFuzzer target for netCDF files in the classic formats.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "io/reader.hpp"
#include "io/tiles.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace allfold;
  if (size < 3 || std::string_view{reinterpret_cast<const char*>(data), 3} != "CDF") return -1;
  // The reader wants a file that has a name.
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("allfold-fuzz-{}.nc", getpid());
  std::ofstream{path}.write(reinterpret_cast<const char*>(data), narrow<std::streamsize>(size));
  try {
    const auto reader = io::open_array(path, {}, "v");
    const io::Tiling tiles{reader->info().shape, {.c = true}, Count{3000}};
    for (std::size_t tile = 0; tile < tiles.size(); ++tile) {
      io::Cells cells{reader->info().type, io::cell_count(tiles[tile].shape)};
      reader->read(tiles[tile], cells.bytes());
    }
  } catch (const Error& error) {
    if (!std::string_view{error.what()}.starts_with(path.string())) throw;
  }
  std::filesystem::remove(path);
  return 0;
}
