#include "io/afz_reader.hpp"

#include <algorithm>
#include <array>

#include "codec/compact/compact.hpp"
#include "compress/checksum.hpp"
#include "compress/fields.hpp"
#include "io/fill_value.hpp"
#include "io/tiles.hpp"

namespace allfold::io {

AfzReader::AfzReader(std::string path, File file, int threads)
    : path_{std::move(path)},
      file_{std::move(file)},
      threads_{threads},
      size_{file_.size()},
      header_{read_afz_header(file_)} {
  const Bytes end = entry_before(header_.frames()).end;
  if (end != size_) {
    fail(ErrorCode::io, "the file is {}: it has {} bytes, but its last frame ends at {}",
         size_ < end ? "truncated or damaged" : "damaged", size_.value(), end.value());
  }
  compression::check_claims(header_.grid(), cell_count(info().shape), size_ - entry_before(0).end);
}

std::optional<Cells> AfzReader::fill() const {
  return header_.fill ? cell_holding(*header_.fill, info().type) : std::nullopt;
}

Shape AfzReader::chunk() const {
  if (!header_.is_compact) return {};
  const bool is_c = info().order == Order::c;
  return Tiling{info().shape, {.c = is_c, .fortran = !is_c}, header_.frame_length}.tile();
}

void AfzReader::read(const Box& box, std::span<std::byte> cells) {
  const std::size_t frame_size = (header_.frame_length * cell_size(info().type)).value();
  about_file(path_, [&] {
    for_each_run(info(), box, [&](Bytes in_array, Bytes in_box, Bytes length) {
      auto rest = cells.subspan(in_box.value(), length.value());
      for (std::size_t at = in_array.value(); !rest.empty();) {
        load(at / frame_size);
        const auto ready = frame_.bytes().subspan(at % frame_size);
        const std::size_t taken = std::min(ready.size(), rest.size());
        std::ranges::copy(ready.first(taken), rest.begin());
        rest = rest.subspan(taken);
        at += taken;
      }
    });
  });
}

AfzReader::Entry AfzReader::entry_before(std::size_t frame) const {
  if (frame == 0) return {header_.entry_position(header_.frames())};
  std::array<std::byte, afz_entry_size.value()> bytes{};
  file_.read(header_.entry_position(frame - 1), bytes);
  compression::FieldReader fields{bytes};
  return {Bytes{fields.integer()}, fields.integer()};
}

void AfzReader::load(std::size_t frame) {
  if (loaded_ == frame) return;
  loaded_.reset();
  const auto refuse = [&](std::string_view cause) {
    fail(ErrorCode::io, "the file is damaged: frame {} of {} {}", frame + 1, header_.frames(),
         cause);
  };
  const Bytes start = entry_before(frame).end;
  const auto [end, checksum] = entry_before(frame + 1);
  const Count cells = header_.cells_in(frame);
  if (end < start || end > size_ || end - start > header_.max_size_of(frame)) {
    refuse("has an impossible size");
  }
  stream_.resize((end - start).value());
  file_.read(start, stream_);
  if (compression::hash(stream_, header_.checksum() + frame) != checksum) {
    refuse("does not match its checksum");
  }
  frame_.reset(info().type, cells);
  if (header_.is_compact) {
    codec::decode_compact(header_.grid(), stream_, frame_.bytes(), threads_);
  } else {
    codec::decode(header_.grid(), stream_, frame_.bytes(), threads_);
  }
  loaded_ = frame;
}

}  // namespace allfold::io
