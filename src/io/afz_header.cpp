#include "io/afz_header.hpp"

#include <algorithm>

#include "codec/compact/compact.hpp"
#include "compress/checksum.hpp"
#include "compress/fields.hpp"

namespace allfold::io {
namespace {

static_assert(codec::stream_version == 1, "a new stream needs a new version of the file");

constexpr unsigned afz_fortran_flag = 1;
constexpr unsigned afz_fill_flag = 2;
constexpr unsigned afz_version = 2;

constexpr std::size_t afz_header_size(std::size_t axes) { return 48 + 8 * axes; }

void require_header_bytes(std::string_view start, std::size_t count) {
  if (start.size() < count) {
    fail(ErrorCode::io, "the file is truncated: it ends in the .afz header, after {} bytes",
         start.size());
  }
}

AfzHeader parse_afz_header(std::string_view start) {
  if (start.empty()) fail(ErrorCode::io, "the file is empty");
  if (!afz_magic.starts_with(start.substr(0, afz_magic.size()))) {
    fail(ErrorCode::io, "this is not a .afz file");
  }
  require_header_bytes(start, afz_header_size(0));
  const auto bytes = std::as_bytes(std::span{start});
  compression::FieldReader fields{bytes.subspan(afz_magic.size())};
  const std::uint64_t version = fields.integer(2);
  if (version > afz_version) {
    fail(ErrorCode::io, "the file has .afz version {}, but this Allfold reads up to {}", version,
         afz_version);
  }
  AfzHeader header;
  header.is_compact = version == 2;
  header.array.type = compression::type_with_code(fields.integer(1));
  const std::uint64_t flags = fields.integer(1);
  header.array.order = (flags & afz_fortran_flag) != 0 ? Order::fortran : Order::c;
  const std::size_t axes = std::min<std::size_t>(fields.integer(4), most_axes);
  header.frame_length = Count{fields.integer()};
  header.bound = fields.real();
  if (const double fill = fields.real(); (flags & afz_fill_flag) != 0) header.fill = fill;
  require_header_bytes(start, afz_header_size(axes));
  for (std::size_t axis = 0; axis < axes; ++axis) header.array.shape.push_back(fields.integer());

  // This also compares the checksum, and refuses unknown types and flags.
  const std::size_t length = header.frame_length.value();
  if (!std::ranges::equal(format_afz_header(header), bytes.first(afz_header_size(axes))) ||
      header.array.type == Scalar::none || header.array.type == Scalar::bfloat16 || length == 0 ||
      length > longest_afz_frame.value() || length % codec::chunk_length != 0 ||
      !std::ranges::all_of(header.array.shape, std::in_range<std::int64_t, std::size_t>)) {
    fail(ErrorCode::io, "the .afz header is damaged");
  }
  return header;
}

}  // namespace

std::size_t AfzHeader::frames() const {
  return (cell_count(array.shape) + frame_length - Count{1}).value() / frame_length.value();
}

Count AfzHeader::cells_in(std::size_t frame) const {
  return std::min(frame_length, cell_count(array.shape) - frame_length.times(frame));
}

Bytes AfzHeader::max_size_of(std::size_t frame) const {
  return is_compact ? codec::max_compact_size(array.type, cells_in(frame))
                    : codec::max_stream_size(grid(), cells_in(frame));
}

Bytes AfzHeader::entry_position(std::size_t frame) const {
  return Bytes{afz_header_size(array.shape.size())} + afz_entry_size.times(frame);
}

std::uint64_t AfzHeader::checksum() const {
  const std::vector<std::byte> bytes = format_afz_header(*this);
  return compression::FieldReader{std::span{bytes}.last(8)}.integer();
}

std::vector<std::byte> format_afz_header(const AfzHeader& header) {
  std::vector<std::byte> bytes(afz_header_size(header.array.shape.size()));
  compression::FieldWriter fields{bytes};
  for (const unsigned char letter : afz_magic) fields.integer(letter, 1);
  fields.integer(header.version(), 2);
  fields.integer(compression::type_code(header.array.type), 1);
  fields.integer((header.array.order == Order::fortran ? afz_fortran_flag : 0) |
                     (header.fill ? afz_fill_flag : 0),
                 1);
  fields.integer(header.array.shape.size(), 4);
  fields.integer(header.frame_length.value());
  fields.real(header.bound);
  fields.real(header.fill.value_or(0));
  for (const std::size_t length : header.array.shape) fields.integer(length);
  fields.integer(compression::hash(std::span{bytes}.first(bytes.size() - 8)));
  return bytes;
}

AfzHeader read_afz_header(const File& file) {
  AfzHeader header = parse_afz_header(file.first_bytes(Bytes{afz_header_size(most_axes)}));
  data_size(header.array);  // Refuses a shape that overflows.
  const Bytes data_start = header.entry_position(header.frames());
  if (file.size() < data_start) {
    fail(ErrorCode::io, "the file is truncated: {} bytes cannot hold an array of shape {}",
         file.size().value(), to_string(header.array.shape));
  }
  return header;
}

}  // namespace allfold::io
