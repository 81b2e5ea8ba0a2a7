#include "codec/compact/compact.hpp"

#include <exception>

#include "codec/coder.hpp"
#include "codec/compact/slab.hpp"
#include "codec/grid.hpp"
#include "core/scalar_table.hpp"
#include "core/threads.hpp"

namespace allfold::codec {
namespace {

constexpr std::size_t least_slab = std::size_t{1} << 20;

/// The first plane of a slab has none before it, so a slab has many.
std::size_t slab_length(Lags lags) {
  return std::clamp(16 * lags.plane, least_slab, 4 * Lags::most);
}

/// A reader allocates for what a header claims, so even a constant field takes some room.
std::size_t least_size(Count values) { return values.value() / chunk_length * header_size; }

void for_each_slab(std::size_t slabs, int threads, FunctionRef<void(std::size_t)> work) {
  std::vector<std::exception_ptr> failures(slabs);
  share_out(slabs, threads, [&](std::size_t slab, int /*thread*/) {
    try {
      work(slab);
    } catch (...) {
      failures[slab] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

template <class Byte>
std::span<Byte> part_of(std::span<Byte> whole, std::size_t number, std::size_t size) {
  return whole.subspan(number * size, std::min(size, whole.size() - number * size));
}

}  // namespace

Lags Lags::of(std::span<const std::size_t> shape) {
  Lags lags;
  std::size_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0 && lags.plane == 0;) {
    if (shape[axis] <= 1) continue;
    if (stride >= lags.row + least) (lags.row == 0 ? lags.row : lags.plane) = stride;
    if (shape[axis] > most / stride) break;
    stride *= shape[axis];
  }
  return lags;
}

Bytes max_compact_size(Scalar scalar, Count values) {
  constexpr Bytes for_lags{8};
  constexpr Bytes for_each_slab{5};
  return values * Bytes{traits_of(scalar).size} + for_lags +
         for_each_slab.times(divide_up(values.value(), least_slab));
}

Bytes encode_compact(const Grid& grid, Lags lags, std::span<const std::byte> values,
                     std::span<std::byte> out, int threads, std::string_view target) {
  const Count count = count_values(grid.scalar, values);
  require_room(out, max_compact_size(grid.scalar, count), count);
  const SlabCoder coder{grid, lags, target};
  const std::size_t slab_size = slab_length(lags) * traits_of(grid.scalar).size;
  const std::size_t slabs = divide_up(values.size(), slab_size);
  ByteWriter stream;
  stream.number(lags.row);
  stream.number(lags.plane);
  std::size_t size = 0;
  const auto append = [&](std::span<const std::byte> bytes) {
    std::ranges::copy(bytes, out.begin() + static_cast<std::ptrdiff_t>(size));
    size += bytes.size();
  };
  append(stream.bytes());
  std::vector<ByteWriter> batch(std::min<std::size_t>(slabs, threads));
  for (std::size_t first = 0; first < slabs; first += batch.size()) {
    batch.resize(std::min(batch.size(), slabs - first));
    for_each_slab(batch.size(), threads, [&](std::size_t slab) {
      batch[slab] = coder.encode(part_of(values, first + slab, slab_size));
    });
    for (const ByteWriter& slab : batch) {
      ByteWriter heading;
      heading.number(slab.bytes().size());
      append(heading.bytes());
      append(slab.bytes());
    }
  }
  for (; size < least_size(count); ++size) out[size] = std::byte{0};
  return Bytes{size};
}

void decode_compact(const Grid& grid, std::span<const std::byte> stream,
                    std::span<std::byte> values, int threads, std::string_view target) {
  const Count count = count_values(grid.scalar, values);
  ByteReader reader{stream};
  const Lags lags{reader.number(), reader.number()};
  require_sound(std::max(lags.row, lags.plane) <= Lags::most &&
                (lags.row == 0 ? lags.plane == 0 : lags.row >= Lags::least) &&
                (lags.plane == 0 || lags.plane >= lags.row + Lags::least));
  const SlabCoder coder{grid, lags, target};
  const std::size_t slab_size = slab_length(lags) * traits_of(grid.scalar).size;
  std::vector<std::span<const std::byte>> slabs(divide_up(values.size(), slab_size));
  for (auto& slab : slabs) slab = reader.bytes(reader.number());
  require_sound(stream.size() == std::max(stream.size() - reader.left(), least_size(count)));
  for_each_slab(slabs.size(), threads, [&](std::size_t slab) {
    coder.decode(slabs[slab], part_of(values, slab, slab_size));
  });
}

}  // namespace allfold::codec
