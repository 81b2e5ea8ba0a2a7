#include "cli/compress.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "cli/field_file.hpp"
#include "cli/output.hpp"
#include "cli/progress_bar.hpp"
#include "cli/terminal.hpp"
#include "io/afz_reader.hpp"
#include "io/afz_writer.hpp"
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

/// With the fewest digits that name it in the array's type.
std::string fill_text(const io::AfzHeader& header) {
  if (!header.fill) return "none";
  return header.array.type == Scalar::float64 ? fmt::format("{}", *header.fill)
                                              : fmt::format("{}", static_cast<float>(*header.fill));
}

/// Whether a real value could come back equal to the fill value.
bool crowds_fill(const io::Cells& cells, double fill, double bound) {
  const auto [lowest, highest] = codec::finite_range(cells.type(), cells.bytes(), fill);
  if (!(fill >= lowest - bound && fill <= highest + bound)) return false;
  io::Cells wide = cells;
  io::Cells spare;
  io::convert(wide, Scalar::float64, spare);
  return std::ranges::any_of(wide.as<double>(), [&](double value) {
    return value != fill && std::abs(value - fill) <= bound;
  });
}

}  // namespace

int execute(const CompressRequest& request) {
  FieldFile input{request.input, request.reading};
  io::refuse_to_replace(request.input, request.output);
  const std::size_t tiles = input.tiles().size();
  std::optional<ProgressBar> progress{std::in_place, open_terminal(),
                                      tiles * (request.bound.relative ? 2 : 1)};
  const double bound = input.absolute_bound(request.bound, [&] { progress->step(); });
  const io::AfzHeader header{input.info(), bound, input.fill()};
  io::AfzWriter output{request.output, header, request.bound.threads};
  bool is_crowded = false;
  for (std::size_t tile = 0; tile < tiles; ++tile, progress->step()) {
    const io::Cells& cells = input.read(tile);
    is_crowded = is_crowded || (header.fill && crowds_fill(cells, *header.fill, bound));
    output.append(cells.bytes());
  }
  output.publish();
  progress.reset();
  if (is_crowded) {
    print_error(fmt::format(
        "warning: some values are within {} of the fill value {}, and may come back as missing",
        bound, fill_text(header)));
  }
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
  const std::size_t raw = io::data_size(header.array).value();
  const std::size_t size = input.file_size().value();
  print_output(
      "format      .afz version {}\ntype        {}\nshape       {}\norder       {}\n"
      "bound       {}\nfill        {}\nraw bytes   {}\nfile bytes  {}\nratio       {:.2f}\n"
      "frames      {}, all intact\n",
      io::afz_version, traits_of(header.array.type).name, io::to_string(header.array.shape),
      header.array.order == io::Order::c ? "C" : "Fortran", header.bound, fill_text(header), raw,
      size, static_cast<double>(raw) / static_cast<double>(size), header.frames());
  return EXIT_SUCCESS;
}

}  // namespace allfold::cli
