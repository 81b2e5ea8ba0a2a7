#include "hostile_input.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "allfold/compress.hpp"
#include "compress/checksum.hpp"
#include "compress/fields.hpp"
#include "io/afz_header.hpp"
#include "io/reader.hpp"
#include "io/tiles.hpp"

namespace allfold::testing {
namespace {

void read_file(std::span<const std::byte> bytes) {
  const io::File file{memfd_create("input", 0)};
  file.write(Bytes{0}, bytes);
  const auto reader = io::open_array(fmt::format("/proc/self/fd/{}", file.descriptor()));
  const io::Tiling tiles{reader->info().shape, {.c = true}, Count{3000}};
  for (std::size_t tile = 0; tile < tiles.size(); ++tile) {
    io::Cells cells{reader->info().type, io::cell_count(tiles[tile].shape)};
    reader->read(tiles[tile], cells.bytes());
  }
}

void read_buffer(std::span<const std::byte> bytes) {
  const CompressedInfo info = inspect(bytes);
  io::Cells cells{info.type, Count{info.count}};
  decompress(bytes, cells.bytes().data(), info.count, info.type);
  if (info.summed * 2 > info.operands) return;
  std::vector<std::byte> total(max_sum_size(info));
  add_compressed(bytes, bytes, total);
}

void reseal_file(std::span<std::byte> bytes) {
  using compression::FieldReader, compression::FieldWriter, compression::hash;
  const std::size_t table = 48 + 8 * FieldReader{bytes.subspan(12)}.integer(4);
  if (table > bytes.size()) return;
  const std::uint64_t seed = hash(bytes.first(table - 8));
  FieldWriter{bytes.subspan(table - 8)}.integer(seed);
  // The last frame is the one that ends with the file.
  std::vector<std::size_t> ends;
  while (ends.empty() || ends.back() < bytes.size()) {
    if (table + 16 * (ends.size() + 1) > bytes.size()) return;
    ends.push_back(FieldReader{bytes.subspan(table + 16 * ends.size())}.integer());
  }
  std::size_t start = table + 16 * ends.size();
  for (std::size_t frame = 0; frame < ends.size(); start = ends[frame++]) {
    if (ends[frame] < start || ends[frame] > bytes.size()) return;
    FieldWriter{bytes.subspan(table + 16 * frame + 8)}.integer(
        hash(bytes.subspan(start, ends[frame] - start), seed + frame));
  }
}

}  // namespace

bool read_whole(const std::string& bytes) {
  if (bytes.starts_with("CDF") || bytes.starts_with("\x89HDF")) return false;  // Not our reader.
  const auto raw = std::as_bytes(std::span{bytes});
  try {
    if (bytes.starts_with("AFB")) read_buffer(raw);
    read_file(raw);
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::io) throw;
    return false;
  }
}

std::string resealed(std::string bytes) {
  const auto raw = std::as_writable_bytes(std::span{bytes});
  if (raw.size() < 48) return bytes;
  if (bytes.starts_with(io::afz_magic)) reseal_file(raw);
  if (bytes.starts_with("AFB")) {
    // A shape may follow the buffer.
    const std::size_t size = std::clamp<std::size_t>(
        compression::FieldReader{raw.subspan(12)}.integer(6), 48, raw.size());
    compression::FieldWriter fields{raw.subspan(40)};
    fields.integer(compression::hash_in_blocks(raw.first(size).subspan(48), 1), 4);
    fields.integer(compression::hash(raw.first(44)), 4);
  }
  return bytes;
}

}  // namespace allfold::testing
