#include "io/writer.hpp"

#include "io/format.hpp"
#include "io/npy_header.hpp"
#include "io/pending_file.hpp"
#include "io/tiles.hpp"

namespace allfold::io {
namespace {

class NpyWriter final : public ArrayWriter {
 public:
  NpyWriter(std::string path, ArrayInfo array)
      : path_{std::move(path)}, array_{std::move(array)}, pending_{path_} {
    const std::string header = format_npy_header(array_);
    data_start_ = Bytes{header.size()};
    pending_.reserve(data_start_ + data_size(array_));
    pending_.file().write(Bytes{0}, std::as_bytes(std::span{header}));
  }

  void write(const Box& box, std::span<const std::byte> cells) override {
    about_file(path_, [&] {
      for_each_run(array_, box, [&](Bytes in_array, Bytes in_box, Bytes length) {
        pending_.file().write(data_start_ + in_array,
                              cells.subspan(in_box.value(), length.value()));
      });
    });
  }

  void finish() override {
    about_file(path_, [&] { pending_.finish(); });
  }

  void publish() override {
    about_file(path_, [&] { pending_.publish(); });
  }

 private:
  std::string path_;
  ArrayInfo array_;
  PendingFile pending_;
  Bytes data_start_;
};

}  // namespace

std::unique_ptr<ArrayWriter> create_array(const std::string& path, const ArrayInfo& array) {
  return about_file(path, [&] {
    if (format_named_by(path) == Format::netcdf) {
      fail(ErrorCode::invalid_argument, "netCDF is written only from netCDF: name a .npy file");
    }
    require_name_for(Format::npy, path);
    return std::make_unique<NpyWriter>(path, array);
  });
}

}  // namespace allfold::io
