#include "compress/buffer_header.hpp"

#include "compress/checksum.hpp"
#include "compress/fields.hpp"

namespace allfold::compression {
namespace {

constexpr std::uint64_t buffer_magic = 'A' | 'F' << 8 | 'B' << 16;
/// Only a compact buffer has the second, so that older readers still take the others.
constexpr std::uint64_t buffer_version = 2;
static_assert(codec::stream_version == 1, "a new stream needs a new version of the buffer");

constexpr unsigned fill_flag = 1;
constexpr unsigned checksum_flag = 2;

std::uint32_t checksum_of(const HeaderBytes& bytes) {
  return static_cast<std::uint32_t>(hash(std::span{bytes}.first(header_size - 4)));
}

}  // namespace

HeaderBytes format_header(const BufferHeader& header) {
  const CompressedInfo& info = header.info;
  HeaderBytes bytes{};
  FieldWriter fields{bytes};
  fields.integer(buffer_magic, 3);
  fields.integer(info.is_compact ? 2 : 1, 1);
  fields.integer(type_code(info.type), 1);
  fields.integer((info.fill ? fill_flag : 0) | (info.has_checksum ? checksum_flag : 0), 1);
  fields.integer(info.count, 6);
  fields.integer(info.size, 6);
  fields.integer(info.operands, 3);
  fields.integer(info.summed, 3);
  fields.real(info.error_bound);
  fields.real(info.fill.value_or(0));
  fields.integer(header.stream_checksum, 4);
  fields.integer(checksum_of(bytes), 4);
  return bytes;
}

BufferHeader parse_header(const HeaderBytes& bytes, std::size_t present) {
  FieldReader fields{bytes};
  if (fields.integer(3) != buffer_magic && present >= 3) {
    fail(ErrorCode::io, "this is not a buffer that Allfold compressed");
  }
  const std::uint64_t version = fields.integer(1);
  if (version > buffer_version) {
    fail(ErrorCode::io, "the buffer has format version {}, but this Allfold reads up to {}",
         version, buffer_version);
  }
  if (present < header_size) {
    fail(ErrorCode::io, "the buffer is truncated: it ends in its header, after {} bytes", present);
  }
  BufferHeader header;
  CompressedInfo& info = header.info;
  info.is_compact = version == 2;
  info.type = type_with_code(fields.integer(1));
  const std::uint64_t flags = fields.integer(1);
  info.has_checksum = (flags & checksum_flag) != 0;
  info.count = fields.integer(6);
  info.size = fields.integer(6);
  info.operands = narrow<int>(fields.integer(3));
  info.summed = narrow<int>(fields.integer(3));
  info.error_bound = fields.real();
  if (const double fill = fields.real(); (flags & fill_flag) != 0) info.fill = fill;
  header.stream_checksum = narrow<std::uint32_t>(fields.integer(4));

  // This also compares the checksum, and refuses unknown types and flags.
  if (format_header(header) != bytes || info.size < header_size || info.summed < 1 ||
      info.summed > info.operands || (info.is_compact && info.operands != 1)) {
    fail(ErrorCode::io, "the buffer's header is damaged");
  }
  if (present < info.size) {
    fail(ErrorCode::io, "the buffer is truncated: it has {} of its {} bytes", present, info.size);
  }
  check_claims(grid_of(info), Count{info.count}, Bytes{info.size - header_size});
  return header;
}

}  // namespace allfold::compression
