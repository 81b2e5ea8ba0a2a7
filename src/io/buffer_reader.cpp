#include "io/buffer_reader.hpp"

#include <algorithm>

#include "compress/buffer_header.hpp"
#include "compress/fields.hpp"
#include "io/fill_value.hpp"
#include "io/tiles.hpp"

namespace allfold::io {
namespace {

constexpr std::uint64_t record_magic = 'A' | 'F' << 8 | 'S' << 16;
/// The second adds a mask. The masked cells hold the fill value, so that marks them here.
constexpr std::uint64_t record_version = 2;

constexpr std::size_t record_size(std::size_t axes) { return 10 + 8 * axes; }

/// zlib's, which is not worth linking for a few bytes.
std::uint32_t crc32_of(std::span<const std::byte> bytes) {
  std::uint32_t sum = ~0U;
  for (const std::byte byte : bytes) {
    sum ^= std::to_integer<std::uint32_t>(byte);
    for (int bit = 0; bit < 8; ++bit) sum = sum >> 1 ^ (sum & 1) * 0xedb88320U;
  }
  return ~sum;
}

CompressedInfo read_header(const File& file) {
  compression::HeaderBytes start{};
  const std::size_t size = file.size().value();
  file.read(Bytes{0}, std::span{start}.first(std::min(size, start.size())));
  return compression::parse_header(start, size).info;
}

/// From the record that Python puts after a buffer. Without one, the array is flat.
Shape read_shape(const File& file, const CompressedInfo& header) {
  const std::size_t size = file.size().value() - header.size;
  if (size == 0) return {header.count};
  const auto require = [](bool is_sound) {
    if (!is_sound) {
      fail(ErrorCode::io, "the shape at the buffer's end is damaged, or other bytes follow");
    }
  };
  require(size >= record_size(0));
  std::vector<std::byte> record(size);
  file.read(Bytes{header.size}, record);
  compression::FieldReader fields{record};
  require(fields.integer(3) == record_magic);
  const std::uint64_t version = fields.integer(1);
  if (version > record_version) {
    fail(ErrorCode::io, "the shape has format version {}, but this Allfold reads up to {}", version,
         record_version);
  }
  fields.integer(1);  // The flags say what Python gives back.
  Shape shape(fields.integer(1));
  require(shape.size() <= most_axes &&
          (version == 2 ? size > record_size(shape.size())
                        : version == 1 && size == record_size(shape.size())));
  for (std::size_t& length : shape) length = fields.integer();
  require(compression::FieldReader{std::span{record}.last(4)}.integer(4) ==
              crc32_of(std::span{record}.first(size - 4)) &&
          std::ranges::all_of(shape, std::in_range<std::int64_t, std::size_t>));
  require(data_size({header.type, shape}) == cell_size(header.type).times(header.count));
  return shape;
}

}  // namespace

BufferReader::BufferReader(std::string path, File file, int threads)
    : path_{std::move(path)},
      file_{std::move(file)},
      threads_{threads},
      header_{read_header(file_)},
      array_{header_.type, read_shape(file_, header_)} {
  if (header_.type == Scalar::bfloat16) {
    fail(ErrorCode::io, "the buffer holds bfloat16, which only the C++ and Python APIs read");
  }
}

std::optional<Cells> BufferReader::fill() const {
  return header_.fill ? cell_holding(*header_.fill, header_.type) : std::nullopt;
}

Shape BufferReader::chunk() const { return header_.count == 0 ? Shape{} : array_.shape; }

const Cells& BufferReader::load() {
  if (cells_) return *cells_;
  Cells cells{header_.type, Count{header_.count}};
  std::vector<std::byte> buffer(header_.size);
  about_file(path_, [&] {
    file_.read(Bytes{0}, buffer);
    decompress(buffer, cells.bytes().data(), header_.count, header_.type, threads_);
  });
  return cells_.emplace(std::move(cells));
}

void BufferReader::read(const Box& box, std::span<std::byte> cells) {
  const std::span<const std::byte> whole = load().bytes();
  for_each_run(array_, box, [&](Bytes in_array, Bytes in_box, Bytes length) {
    std::ranges::copy(whole.subspan(in_array.value(), length.value()),
                      cells.subspan(in_box.value()).begin());
  });
}

}  // namespace allfold::io
