#include "cli/compress.hpp"

#include <cstdlib>

#include "cli/field_file.hpp"
#include "cli/output.hpp"
#include "cli/progress_bar.hpp"
#include "cli/terminal.hpp"
#include "io/afz_reader.hpp"
#include "io/afz_writer.hpp"
#include "io/fill_value.hpp"
#include "io/writer.hpp"

namespace allfold::cli {
namespace {

io::AfzReader open_afz(const std::string& path, int threads) {
  return io::about_file(path,
                        [&] { return io::AfzReader{path, io::File::open_to_read(path), threads}; });
}

/// Decodes the whole file, and so checks all of it.
void for_each_tile(io::AfzReader& reader,
                   FunctionRef<void(const io::Box&, const io::Cells&)> visit) {
  const io::Tiling tiles = tiles_in_order(reader.info());
  ProgressBar progress{open_terminal(), tiles.size()};
  io::Cells cells;
  for (std::size_t tile = 0; tile < tiles.size(); ++tile, progress.step()) {
    const io::Box box = tiles[tile];
    cells.reset(reader.info().type, io::cell_count(box.shape));
    reader.read(box, cells.bytes());
    visit(box, cells);
  }
}

}  // namespace

int execute(const CompressRequest& request) {
  FieldFile input{request.input, request.reading};
  io::refuse_to_replace(request.input, request.output);
  const std::size_t tiles = input.tiles().size();
  ProgressBar progress{open_terminal(), tiles * (request.bound.relative ? 2 : 1)};
  const double bound = input.absolute_bound(request.bound, [&] { progress.step(); });
  io::AfzWriter output{request.output, {input.info(), bound, input.fill()}, request.bound.threads};
  for (std::size_t tile = 0; tile < tiles; ++tile, progress.step()) {
    output.append(input.read(tile).bytes());
  }
  output.publish();
  return EXIT_SUCCESS;
}

int execute(const DecompressRequest& request) {
  io::AfzReader input = open_afz(request.input, request.threads);
  io::refuse_to_replace(request.input, request.output);
  const auto output = io::create_array(request.output, input.info());
  for_each_tile(input, [&](const io::Box& box, const io::Cells& cells) {
    output->write(box, cells.bytes());
  });
  output->finish();
  output->publish();
  return EXIT_SUCCESS;
}

int execute(const InspectRequest& request) {
  io::AfzReader input = open_afz(request.input, 1);
  for_each_tile(input, [](const io::Box& /*box*/, const io::Cells& /*cells*/) {});
  const io::AfzHeader& header = input.header();
  const std::optional<io::Cells> fill = input.fill();
  const std::size_t raw = io::data_size(header.array).value();
  const std::size_t size = input.file_size().value();
  print_output(
      "format      .afz version {}\ntype        {}\nshape       {}\norder       {}\n"
      "bound       {}\nfill        {}\nraw bytes   {}\nfile bytes  {}\nratio       {:.2f}\n"
      "frames      {}, all intact\n",
      io::afz_version, traits_of(header.array.type).name, io::to_string(header.array.shape),
      header.array.order == io::Order::c ? "C" : "Fortran", header.bound,
      fill ? io::to_string(*fill) : "none", raw, size,
      static_cast<double>(raw) / static_cast<double>(size), header.frames());
  return EXIT_SUCCESS;
}

}  // namespace allfold::cli
