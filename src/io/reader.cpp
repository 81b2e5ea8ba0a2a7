#include "io/reader.hpp"

#include <charconv>

#include "io/afz_reader.hpp"
#include "io/buffer_reader.hpp"
#include "io/file.hpp"
#include "io/format.hpp"
#include "io/netcdf/netcdf.hpp"
#include "io/npy_header.hpp"
#include "io/tiles.hpp"

namespace allfold::io {
namespace {

/// Reads cells that lie one after another, behind a header that may be empty.
class PlainReader final : public ArrayReader {
 public:
  PlainReader(std::string path, File file, NpyHeader header)
      : path_{std::move(path)}, file_{std::move(file)}, header_{std::move(header)} {}

  [[nodiscard]] const ArrayInfo& info() const override { return header_.array; }

  void read(const Box& box, std::span<std::byte> cells) override {
    about_file(path_, [&] {
      for_each_run(info(), box, [&](Bytes in_array, Bytes in_box, Bytes length) {
        file_.read(header_.size + in_array, cells.subspan(in_box.value(), length.value()));
      });
    });
    make_native({info().type, header_.byte_order}, cells);
  }

 private:
  std::string path_;
  File file_;
  NpyHeader header_;
};

NpyHeader read_npy_header(const File& file) {
  const std::string prefix = file.first_bytes(Bytes{npy_prefix_size});
  if (prefix.empty()) fail(ErrorCode::io, "the file is empty");
  NpyHeader header = parse_npy_header(file.first_bytes(npy_header_size(prefix)));
  const Bytes needed = data_size(header.array);
  const Bytes present = file.size() - header.size;
  if (present != needed) {
    fail(ErrorCode::io, "the file {}: {} of shape {} takes {} bytes, but {} follow the header",
         present < needed ? "is truncated" : "is damaged or holds several arrays",
         traits_of(header.array.type).name, to_string(header.array.shape), needed.value(),
         present.value());
  }
  return header;
}

NpyHeader describe_raw(Bytes size, Dtype dtype) {
  const Count cells = size / cell_size(dtype.type);
  if (cells * cell_size(dtype.type) != size) {
    fail(ErrorCode::io,
         "the file is truncated or of another type: {} bytes are no whole number of {}",
         size.value(), traits_of(dtype.type).name);
  }
  return {{dtype.type, {cells.value()}}, dtype.byte_order};
}

std::unique_ptr<ArrayReader> open_by_content(const std::string& path, std::optional<Dtype> raw,
                                             const std::optional<std::string>& variable) {
  File file = File::open_to_read(path);
  Format format = format_held_by(file);
  if (format == Format::netcdf) return open_netcdf(path, variable);
  if (variable)
    fail(ErrorCode::io, "this is not a netCDF file, so it has no variable '{}'", *variable);
  // The reader that the name calls for can best say what is wrong with the file.
  if (format == Format::unknown) format = format_named_by(path);
  if (format == Format::afz) return std::make_unique<AfzReader>(path, std::move(file));
  if (format == Format::buffer) return std::make_unique<BufferReader>(path, std::move(file));
  const bool may_be_raw = format == Format::unknown || format == Format::raw;
  if (format != Format::npy && !may_be_raw) {
    fail(ErrorCode::io,
         "this is no .npy, .afz or netCDF file, and its name says that it is not raw "
         "binary. If it is, name it *.bin and give --dtype");
  }
  if (may_be_raw && !raw) {
    fail(ErrorCode::io, "this is not a .npy file: for raw binary, give --dtype");
  }
  NpyHeader header = may_be_raw ? describe_raw(file.size(), *raw) : read_npy_header(file);
  return std::make_unique<PlainReader>(path, std::move(file), std::move(header));
}

}  // namespace

std::size_t ArrayReader::axis_named(const std::string& name) const {
  const int axes = narrow<int>(info().shape.size());
  int axis = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), axis);
  if (error != std::errc{} || end != name.data() + name.size() || axis < -axes || axis >= axes) {
    fail(ErrorCode::invalid_argument,
         "there is no axis '{}'. The array has shape {}, and its axes are numbered from 0", name,
         to_string(info().shape));
  }
  return axis < 0 ? axis + axes : axis;
}

std::unique_ptr<ArrayReader> open_array(const std::string& path, std::optional<Dtype> raw,
                                        const std::optional<std::string>& variable) {
  return about_file(path, [&] {
    auto reader = open_by_content(path, raw, variable);
    if (raw && reader->info().type != raw->type) {
      fail(ErrorCode::io, "the file holds {}, but --dtype says {}",
           traits_of(reader->info().type).name, traits_of(raw->type).name);
    }
    return reader;
  });
}

}  // namespace allfold::io
