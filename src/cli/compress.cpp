#include "cli/compress.hpp"

#include <cstdlib>

#include "cli/field_file.hpp"
#include "cli/output.hpp"
#include "cli/progress_bar.hpp"
#include "cli/terminal.hpp"
#include "io/afz_reader.hpp"
#include "io/afz_writer.hpp"
#include "io/buffer_reader.hpp"
#include "io/fill_value.hpp"
#include "io/format.hpp"
#include "io/whole_file.hpp"
#include "io/writer.hpp"

namespace allfold::cli {
namespace {

io::Format format_of(const std::string& path) {
  return io::about_file(path, [&] { return io::format_held_by(io::File::open_to_read(path)); });
}

template <class Reader>
Reader open_as(const std::string& path, int threads) {
  return io::about_file(path, [&] { return Reader{path, io::File::open_to_read(path), threads}; });
}

/// Learns the number of steps with the first of them.
class ChunkProgress {
 public:
  void operator()(std::size_t chunks) const {
    if (!bar_) bar_.emplace(open_terminal(), chunks);
    bar_->step();
  }

 private:
  mutable std::optional<ProgressBar> bar_;
};

/// Decodes the whole file, and so checks all of it.
void for_each_tile(io::ArrayReader& reader,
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

void compress_whole_file(const CompressRequest& request) {
  if (request.reading.variable || request.reading.fill || request.reading.dtype) {
    fail(ErrorCode::invalid_argument,
         "--var, --fill and --dtype are for one array, whose output is named *.afz. A netCDF "
         "output keeps every variable: for one variable's bound, give --abs NAME=BOUND");
  }
  const BoundOptions& general = request.bound;
  std::vector<io::VariableBound> bounds{
      {"", general.absolute.value_or(general.relative.value_or(0)), general.relative.has_value()}};
  for (const auto& [variable, value, is_relative] : request.named_bounds) {
    bounds.push_back({variable, value, is_relative});
  }
  const auto notes = io::compress_netcdf(request.input, request.output, bounds, ChunkProgress{});
  for (const std::string& note : notes) print_error(note);
}

void compress_array(const CompressRequest& request) {
  if (!request.named_bounds.empty()) {
    fail(ErrorCode::invalid_argument,
         "a bound with NAME= needs a netCDF input and an output named *.nc");
  }
  FieldFile input{request.input, request.reading};
  const std::size_t tiles = input.tiles().size();
  ProgressBar progress{open_terminal(), tiles * (request.bound.relative ? 2 : 1)};
  const double bound = input.absolute_bound(request.bound, [&] { progress.step(); });
  io::AfzHeader header{
      .array = input.info(), .bound = bound, .fill = input.fill(), .is_compact = request.compact};
  // A frame's first plane has none before it to be predicted from.
  if (request.compact) header.frame_length = io::longest_afz_frame;
  io::AfzWriter output{request.output, header, request.bound.threads};
  for (std::size_t tile = 0; tile < tiles; ++tile, progress.step()) {
    output.append(input.read(tile).bytes());
  }
  output.publish();
}

void write_array(io::ArrayReader&& input, const std::string& path) {
  const auto output = io::create_array(path, input.info());
  for_each_tile(input, [&](const io::Box& box, const io::Cells& cells) {
    output->write(box, cells.bytes());
  });
  output->finish();
  output->publish();
}

void print_facts(const io::ArrayReader& input, std::string_view format, double bound, Bytes size) {
  const io::ArrayInfo& array = input.info();
  const std::optional<io::Cells> fill = input.fill();
  const std::size_t raw = io::data_size(array).value();
  print_output(
      "format      {}\ntype        {}\nshape       {}\norder       {}\n"
      "bound       {}\nfill        {}\nraw bytes   {}\nfile bytes  {}\nratio       {:.2f}\n",
      format, traits_of(array.type).name, io::to_string(array.shape),
      array.order == io::Order::c ? "C" : "Fortran", bound, fill ? io::to_string(*fill) : "none",
      raw, size.value(), static_cast<double>(raw) / static_cast<double>(size.value()));
}

void print_variables(const std::string& path) {
  const std::vector<io::VariableFacts> variables = io::inspect_netcdf(path, ChunkProgress{});
  constexpr const char* line = "{:<23} {:<23} {}\n";
  print_output(line, "variable", "shape", "bound");
  for (const auto& [variable, shape, bound] : variables) {
    print_output(line, variable, io::to_string(shape), bound ? fmt::format("{}", *bound) : "none");
  }
}

}  // namespace

int execute(const CompressRequest& request) {
  const bool is_netcdf = format_of(request.input) == io::Format::netcdf;
  io::refuse_to_replace(request.input, request.output);
  if (is_netcdf && io::format_named_by(request.output) == io::Format::netcdf) {
    compress_whole_file(request);
  } else {
    compress_array(request);
  }
  return EXIT_SUCCESS;
}

int execute(const DecompressRequest& request) {
  const io::Format format = format_of(request.input);
  io::refuse_to_replace(request.input, request.output);
  if (format == io::Format::netcdf) {
    io::decompress_netcdf(request.input, request.output, ChunkProgress{});
  } else if (format == io::Format::buffer) {
    write_array(open_as<io::BufferReader>(request.input, request.threads), request.output);
  } else {
    write_array(open_as<io::AfzReader>(request.input, request.threads), request.output);
  }
  return EXIT_SUCCESS;
}

int execute(const InspectRequest& request) {
  const io::Format format = format_of(request.input);
  if (format == io::Format::netcdf) {
    print_variables(request.input);
    return EXIT_SUCCESS;
  }
  if (format == io::Format::buffer) {
    auto input = open_as<io::BufferReader>(request.input, 1);
    input.load();
    const CompressedInfo& header = input.header();
    print_facts(input, header.is_compact ? "buffer version 2, compact" : "buffer version 1",
                header.error_bound, input.file_size());
    return EXIT_SUCCESS;
  }
  auto input = open_as<io::AfzReader>(request.input, 1);
  for_each_tile(input, [](const io::Box& /*box*/, const io::Cells& /*cells*/) {});
  const io::AfzHeader& header = input.header();
  print_facts(
      input,
      fmt::format(".afz version {}{}", header.version(), header.is_compact ? ", compact" : ""),
      header.bound, input.file_size());
  print_output("frames      {}, all intact\n", header.frames());
  return EXIT_SUCCESS;
}

}  // namespace allfold::cli
