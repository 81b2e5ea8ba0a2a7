#include "io/reader.hpp"

#include <array>

#include "io/afz_reader.hpp"
#include "io/file.hpp"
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

struct ForeignFormat {
  std::string_view magic;
  std::string_view advice;
  /// Whether raw numbers are all but certain not to start this way.
  bool is_unmistakable;
};

constexpr auto foreign_formats = std::to_array<ForeignFormat>({
    {"PK\x03\x04", "a .npz or zip archive: unzip it, and name the .npy files inside", true},
    {"\x1f\x8b", "compressed with gzip: gunzip it first", false},
    {"version http", "a Git LFS pointer: fetch the real file with `git lfs pull`", true},
});

void refuse_foreign_format(std::string_view prefix, bool may_be_raw) {
  for (const ForeignFormat& format : foreign_formats) {
    if (prefix.starts_with(format.magic) && (format.is_unmistakable || !may_be_raw)) {
      fail(ErrorCode::io, "this is {}", format.advice);
    }
  }
}

NpyHeader read_npy_header(const File& file, std::string_view prefix) {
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

NpyHeader describe(const std::string& path, const File& file, std::string_view prefix,
                   std::optional<Dtype> raw) {
  const bool is_named_npy = path.ends_with(".npy");
  refuse_foreign_format(prefix, raw && !is_named_npy);
  if (is_named_npy && prefix.empty()) fail(ErrorCode::io, "the file is empty");
  if (is_named_npy || prefix.starts_with(npy_magic)) return read_npy_header(file, prefix);
  if (!raw) fail(ErrorCode::io, "this is not a .npy file: for raw binary, give --dtype");
  return describe_raw(file.size(), *raw);
}

std::unique_ptr<ArrayReader> open_by_content(const std::string& path, std::optional<Dtype> raw,
                                             const std::optional<std::string>& variable) {
  File file = File::open_to_read(path);
  const std::string prefix = file.first_bytes(Bytes{npy_prefix_size});
  // Raw numbers could start with three letters.
  if (prefix.starts_with("\x89HDF\r\n") || (prefix.starts_with("CDF") && (variable || !raw))) {
    return open_netcdf(path, variable);
  }
  if (variable) {
    refuse_foreign_format(prefix, false);
    fail(ErrorCode::io, "--var was given, but this is not a netCDF file");
  }
  if (prefix.starts_with(afz_magic) || path.ends_with(".afz"))
    return std::make_unique<AfzReader>(path, std::move(file));
  NpyHeader header = describe(path, file, prefix, raw);
  return std::make_unique<PlainReader>(path, std::move(file), std::move(header));
}

}  // namespace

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
