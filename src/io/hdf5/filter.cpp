#include "io/hdf5/filter.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <new>

#include "allfold/compress.hpp"
#include "core/element.hpp"
#include "core/error.hpp"
#include "io/hdf5/caller.hpp"
#include "io/hdf5/parameters.hpp"

namespace allfold::io::hdf5 {
namespace {

constexpr unsigned reverse_flag = 0x100;  // H5Z_FLAG_REVERSE

/// HDF5 frees what a filter gives it with `free`.
struct ChunkBytes {
  explicit ChunkBytes(std::size_t room)
      : memory{static_cast<std::byte*>(std::malloc(room)), std::free}, bytes{memory.get(), room} {
    if (!memory) throw std::bad_alloc{};
  }

  std::unique_ptr<std::byte, void (*)(void*)> memory;
  std::span<std::byte> bytes;
};

std::size_t values_in(const ChunkFormat& format) {
  Count count{1};
  for (const std::size_t length : format.shape) count = count.times(length);
  return count.value();
}

std::size_t bytes_in(const ChunkFormat& format) {
  return size_of(Element{format.type}).times(values_in(format)).value();
}

bool is_swapped(const ChunkFormat& format) {
  return format.big_endian != (std::endian::native == std::endian::big);
}

void swap_each_value(std::span<std::byte> values, Scalar type) {
  const std::size_t size = traits_of(type).size;
  for (std::size_t at = 0; at < values.size(); at += size) {
    std::ranges::reverse(values.subspan(at, size));
  }
}

ChunkBytes encode_chunk(Choice choice, const ChunkFormat& format,
                        std::span<const std::byte> values) {
  if (values.size() != bytes_in(format)) {
    fail(ErrorCode::invalid_count, "a chunk has {} bytes, but its shape takes {}", values.size(),
         bytes_in(format));
  }
  // A copy, since HDF5 stores the input as it is if an optional filter fails.
  std::vector<std::byte> swapped;
  if (is_swapped(format)) {
    swapped.assign(values.begin(), values.end());
    swap_each_value(swapped, format.type);
    values = swapped;
  }
  const std::size_t count = values_in(format);
  ChunkBytes out{max_compressed_size(count, format.type)};
  out.bytes = out.bytes.first(compress(values.data(), count, format.type, out.bytes,
                                       {.error_bound = choice.error_bound,
                                        .fill = format.fill,
                                        .compact = choice.compact,
                                        .shape = format.shape}));
  return out;
}

ChunkBytes decode_chunk(const ChunkFormat& format, std::span<const std::byte> stored) {
  const CompressedInfo info = inspect(stored);
  if (info.size != stored.size() || info.type != format.type || info.count != values_in(format)) {
    fail(ErrorCode::io, "a chunk is damaged: its size or type is not the dataset's");
  }
  ChunkBytes out{bytes_in(format)};
  decompress(stored, out.bytes.data(), info.count, info.type);
  if (is_swapped(format)) swap_each_value(out.bytes, format.type);
  return out;
}

/// A copy of a dataset brings the original's format along, so only the user's choice is kept.
int set_local(Id creation, Id type, Id /*space*/) noexcept {
  const Caller caller{__builtin_return_address(0)};
  try {
    Caller::Filter filter = caller.first_filter(creation);
    if (filter.id != filter_id) {
      fail(ErrorCode::invalid_argument,
           "it must come first, to see the values, but filter {} is before it: turn off shuffle, "
           "scale-offset and netCDF's fletcher32",
           filter.id);
    }
    filter.parameters =
        parameters_of(parse_choice(filter.parameters), caller.chunk_format(creation, type));
    caller.modify_filter(creation, filter);
    return 0;
  } catch (const std::exception& error) {
    caller.report(error.what());
    return -1;
  }
}

std::size_t filter_chunk(unsigned flags, std::size_t count, const unsigned* values,
                         std::size_t size, std::size_t* room, void** buffer) noexcept {
  try {
    const Choice choice = parse_choice({values, count});
    const ChunkFormat format = parse_chunk_format({values, count});
    const std::span in{static_cast<const std::byte*>(*buffer), size};
    ChunkBytes out =
        (flags & reverse_flag) != 0 ? decode_chunk(format, in) : encode_chunk(choice, format, in);
    std::free(*buffer);
    *buffer = out.memory.release();
    *room = out.bytes.size();
    return out.bytes.size();
  } catch (const std::exception& error) {
    Caller{__builtin_return_address(0)}.report(error.what());
    return 0;
  }
}

/// HDF5's `H5Z_class2_t`. `set_local` does the refusing, as HDF5 would silently skip an optional
/// filter that says it cannot apply.
struct FilterClass {
  int version = 1;
  int id = filter_id;
  unsigned has_encoder = 1;
  unsigned has_decoder = 1;
  const char* name = "allfold";
  int (*can_apply)(Id, Id, Id) = nullptr;
  decltype(&set_local) on_creation = set_local;
  decltype(&filter_chunk) on_chunk = filter_chunk;
};

}  // namespace

const void* filter_class() {
  static constexpr FilterClass description;
  return &description;
}

std::vector<unsigned> filter_parameters(double error_bound, bool compact) {
  return parameters_of({.error_bound = error_bound, .compact = compact});
}

}  // namespace allfold::io::hdf5
