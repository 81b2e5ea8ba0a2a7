#include "io/afz_writer.hpp"

#include <algorithm>
#include <array>

#include "codec/compact/compact.hpp"
#include "compress/checksum.hpp"
#include "compress/fields.hpp"
#include "io/format.hpp"

namespace allfold::io {
namespace {

codec::Lags lags_in(ArrayInfo array) {
  if (array.order == Order::fortran) std::ranges::reverse(array.shape);
  return codec::Lags::of(array.shape);
}

}  // namespace

AfzWriter::AfzWriter(std::string path, AfzHeader header, int threads)
    : path_{std::move(path)},
      header_{std::move(header)},
      threads_{threads},
      pending_{about_file(path_,
                          [&] {
                            require_name_for(Format::afz, path_);
                            return PendingFile{path_};
                          })},
      stream_(header_.max_size_of(0).value()),
      end_{header_.entry_position(header_.frames())} {
  about_file(path_, [&] {
    if (header_.array.shape.size() > most_axes) {
      fail(ErrorCode::io, "the shape has over {} axes", most_axes);
    }
    pending_.file().write(Bytes{0}, format_afz_header(header_));
  });
}

void AfzWriter::append(std::span<const std::byte> cells) {
  while (!cells.empty()) {
    if (frame_ == header_.frames()) fail(ErrorCode::invalid_count, "{}: too many cells", path_);
    const std::size_t size = (header_.cells_in(frame_) * cell_size(header_.array.type)).value();
    const auto taken = cells.first(std::min(cells.size(), size - waiting_.size()));
    waiting_.insert(waiting_.end(), taken.begin(), taken.end());
    cells = cells.subspan(taken.size());
    if (waiting_.size() == size) about_file(path_, [&] { write_frame(); });
  }
}

void AfzWriter::write_frame() {
  const Bytes size = header_.is_compact
                         ? codec::encode_compact(header_.grid(), lags_in(header_.array), waiting_,
                                                 stream_, threads_)
                         : codec::encode(header_.grid(), waiting_, stream_, threads_);
  const auto stream = std::span{stream_}.first(size.value());
  pending_.file().write(end_, stream);
  end_ += size;

  std::array<std::byte, afz_entry_size.value()> entry{};
  compression::FieldWriter fields{entry};
  fields.integer(end_.value());
  fields.integer(compression::hash(stream, header_.checksum() + frame_));
  pending_.file().write(header_.entry_position(frame_), entry);
  waiting_.clear();
  ++frame_;
}

void AfzWriter::publish() {
  about_file(path_, [&] {
    if (frame_ != header_.frames()) fail(ErrorCode::invalid_count, "cells are missing");
    pending_.finish();
    pending_.publish();
  });
}

}  // namespace allfold::io
