#include "kernels/pack.hpp"

#include "core/layout_walk.hpp"
#include "kernels/blocks.hpp"
#include "kernels/move.hpp"

namespace allfold::kernels {
namespace {

BlockShape shape_of(const Strip& strip) {
  return {strip.element, strip.blocks, strip.block_length};
}

template <class Void>
auto in_memory(const Strip& strip, Void* base) {
  auto* first = displace(base, strip.offset);
  return Blocks<std::remove_pointer_t<decltype(first)>>{{first, strip.stride}};
}

template <class Byte>
Blocks<Byte> in_payload(const Strip& strip, Byte* packed) {
  return {{packed + strip.payload_offset, static_cast<std::int64_t>(strip.payload_stride)}, true};
}

template <class Byte>
Blocks<Byte> in_array(const Strip& strip, Byte* array) {
  if (!has_padding(strip.element)) return in_payload(strip, array);
  const auto spread = [&strip](std::size_t payload) {
    return Bytes{payload} / size_of(strip.element) * extent_of(strip.element);
  };
  return {{displace(array, spread(strip.payload_offset)), spread(strip.payload_stride).value()}};
}

/// Gives `move` each block's place in memory and in the payload, and its size.
template <class Move>
void for_each_block(const BlockList& list, const Move& move) {
  const std::size_t element_size = size_of(list.element).value();
  std::size_t at = list.payload_offset;
  std::size_t before = list.before.value();
  for (const auto [place, end] : list.blocks) {
    const std::size_t size = (end.value() - std::exchange(before, end.value())) * element_size;
    // A constant size makes a single load and store of the most common case.
    size == 4 ? move(place, at, 4) : size == 8 ? move(place, at, 8) : move(place, at, size);
    at += size;
  }
}

auto reading(const void* base, std::byte* packed) {
  return [=](const BlockList& list) {
    const std::byte* origin = displace(base, list.offset);
    for_each_block(list, [=](Offset place, std::size_t at, std::size_t size) {
      move_bytes(displace(origin, place), packed + at, size);
    });
  };
}

auto writing(const std::byte* packed, void* base) {
  return [=](const BlockList& list) {
    std::byte* origin = displace(base, list.offset);
    for_each_block(list, [=](Offset place, std::size_t at, std::size_t size) {
      move_bytes(packed + at, displace(origin, place), size);
    });
  };
}

/// Whether the range is one stretch of memory. A range past the end is not: the walk reports it.
bool is_stretch(const ConstBuffer& buffer, PayloadRange range) {
  return buffer.layout->is_packed(buffer.count) && range.begin + range.size <= buffer.size();
}

/// The part of a buffer that a plain array mirrors.
struct Slice {
  Element element;
  Count count;
  PayloadRange payload;
  bool is_array;  ///< Whether the buffer holds that part, as a plain array too.
};

[[gnu::always_inline]] inline Slice slice_of(const ConstBuffer& buffer, Count first,
                                             std::size_t array_size) {
  const auto element = buffer.layout->uniform_element();
  if (!element) fail(ErrorCode::invalid_type, "the type is not made of one kind of element");
  // Extents are powers of two. The last pair's trailing padding may be missing.
  const auto extent = static_cast<std::size_t>(extent_of(*element).value());
  const std::size_t rest = array_size & (extent - 1);
  if (rest != 0 && std::cmp_not_equal(rest, true_extent_of(*element).value())) {
    fail(ErrorCode::invalid_count, "{} bytes are not a whole number of {} elements", array_size,
         name_of(*element));
  }
  const Count count{(array_size >> std::countr_zero(extent)) + (rest != 0 ? 1 : 0)};
  const PayloadRange payload{first * size_of(*element), count * size_of(*element)};
  return {*element, count, payload,
          buffer.layout->is_array(buffer.count) && payload.begin + payload.size <= buffer.size()};
}

}  // namespace

void pack(const ConstBuffer& from, Bytes begin, std::span<std::byte> packed) {
  const PayloadRange range{begin, Bytes{packed.size()}};
  if (is_stretch(from, range)) {
    move_bytes(displace(from.layout->first_byte(from.base), to_offset(begin)), packed.data(),
               packed.size());
    return;
  }
  for_each_strip(
      *from.layout, from.count, range,
      [&](const Strip& strip) {
        move_blocks(shape_of(strip), in_memory(strip, from.base), in_payload(strip, packed.data()));
      },
      reading(from.base, packed.data()));
}

void unpack(std::span<const std::byte> packed, const Buffer& to, Bytes begin) {
  const PayloadRange range{begin, Bytes{packed.size()}};
  if (is_stretch(to, range)) {
    move_bytes(packed.data(), displace(to.layout->first_byte(to.base), to_offset(begin)),
               packed.size());
    return;
  }
  for_each_strip(
      *to.layout, to.count, range,
      [&](const Strip& strip) {
        move_blocks(shape_of(strip), in_payload(strip, packed.data()), in_memory(strip, to.base));
      },
      writing(packed.data(), to.base));
}

void gather_strip(const Strip& strip, const void* base, std::byte* array) {
  move_blocks(shape_of(strip), in_memory(strip, base), in_array(strip, array));
}

void combine_strip(BuiltinOp op, const Strip& strip, const std::byte* array, void* inout) {
  combine_blocks(active_kernels(), op, shape_of(strip),
                 {.left = in_array(strip, array),
                  .right = in_memory<const void>(strip, inout),
                  .out = in_memory(strip, inout)});
}

void gather(const ConstBuffer& from, Count first, std::span<std::byte> array) {
  if (array.empty() && first.is_zero()) return;
  const Slice slice = slice_of(from, first, array.size());
  if (slice.is_array) {
    if (slice.count.is_zero()) return;
    const Offset extent = extent_of(slice.element);
    const Offset span = (slice.count - Count{1}) * extent + true_extent_of(slice.element);
    move_bytes(displace(from.layout->first_byte(from.base), first * extent), array.data(),
               to_bytes(span).value());
    return;
  }
  for_each_strip(
      *from.layout, from.count, slice.payload,
      [&](const Strip& strip) { gather_strip(strip, from.base, array.data()); },
      reading(from.base, array.data()));
}

void scatter(std::span<const std::byte> array, const Buffer& to, Count first) {
  if (array.empty() && first.is_zero()) return;
  const Slice slice = slice_of(to, first, array.size());
  if (slice.is_array) {
    std::byte* out = displace(to.layout->first_byte(to.base), first * extent_of(slice.element));
    active_kernels().array(replace, slice.element)(array.data(), out, out, slice.count.value());
    return;
  }
  for_each_strip(
      *to.layout, to.count, slice.payload,
      [&](const Strip& strip) {
        move_blocks(shape_of(strip), in_array(strip, array.data()), in_memory(strip, to.base));
      },
      writing(array.data(), to.base));
}

}  // namespace allfold::kernels
