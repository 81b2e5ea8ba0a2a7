// The chunk kernels in 32-bit lanes, and for float64 also with wide integers. What suits neither
// goes to the reference.

#include "codec/chunk_kernels.hpp"
#include "kernels/kernel_set.hpp"
#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/simd_chunks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "codec/vector_wide-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::codec::HWY_NAMESPACE {
namespace {

HWY_FLATTEN Status parse(const std::byte* chunk, std::size_t value_size, bool has_fill,
                         ChunkLayout& layout) {
  return parse_chunk(chunk, value_size, has_fill, layout);
}

bool may_be_wide(const ValueKernels& type, const Quantiser& quantiser) {
  return type.scalar == Scalar::float64 && !quantiser.reaches_fill(INT64_MAX);
}

HWY_NOINLINE std::size_t encode_wide(const ValueKernels& type, const Quantiser& quantiser,
                                     const std::byte* values, std::size_t count, std::byte* chunk) {
  Codes codes{type, count};
  WideIntegers integers;
  const bool has_masks = !integers.quantise(quantiser, values, count);
  if (has_masks) {
    codes.quantise(quantiser, values);
    integers.keep(codes.integer_places());
  }
  const auto [to, flags] =
      codes.write_masked(chunk, raw_chunk_size(count, type.size), integers.measure(), has_masks);
  return to != nullptr ? finish_chunk(chunk, integers.write(to), count, flags)
                       : write_raw_chunk(values, count, type.size, chunk);
}

/// Puts `integers` between the other values of `layout`.
HWY_NOINLINE void place_wide(const Quantiser& quantiser, const ChunkLayout& layout,
                             const WideIntegers& integers, std::byte* values) {
  if (layout.flags == 0) return integers.dequantise(quantiser.step, values);
  alignas(64) std::byte run[mask_length * sizeof(double)];
  integers.dequantise(quantiser.step, run);
  Mask places;
  std::ranges::fill(places.words, ~std::uint64_t{0});
  std::size_t count = layout.integers;
  for (const Class which : {fills, repeats, literals}) {
    if (!layout.has(which)) continue;
    places.remove(layout.masks[which]);
    count += layout.counts[which];
    if (which == literals) continue;
    const auto bits =
        which == fills ? quantiser.fill_bits : read_at<std::uint64_t>(layout.repeated);
    for_each_place(layout.masks[which], [&](std::size_t first, std::size_t length) HWY_ATTR {
      for (std::size_t at = first; at < first + length; ++at) write_at(bits, values, at);
    });
  }
  cut(places, count);
  put_literals<sizeof(double)>(places, run, values);
  if (layout.has(literals))
    put_literals<sizeof(double)>(layout.masks[literals], layout.literal_values, values);
}

/// Gives false if the reference is needed.
HWY_NOINLINE bool decode_wide(const Quantiser& quantiser, const ChunkLayout& layout,
                              std::byte* values) {
  if (layout.widths.top > widest_field || (quantiser.sums_avoid_fill && layout.flags > 1U << fills))
    return false;
  WideIntegers integers;
  integers.unpack(layout);
  return place_wide(quantiser, layout, integers, values), true;
}

/// Whether both have fill values in the same places, and otherwise only integers.
bool share_fills(const ChunkLayout& left, const ChunkLayout& right) {
  return left.flags == 1U << fills && right.flags == left.flags && left.counts[fills] != 0 &&
         left.masks[fills] == right.masks[fills];
}

/// Calls `take` with the combined integers, unless a chunk has other values than shared fills.
template <class Take>
HWY_NOINLINE bool combine_wide(const Quantiser& quantiser, BuiltinOp op, const ChunkLayout& left,
                               const ChunkLayout& right, std::size_t count, Take take) {
  WideIntegers result;
  WideIntegers other;
  if (share_fills(left, right) && std::max(left.widths.top, right.widths.top) <= widest_field) {
    result.unpack(left);
    other.unpack(right);
  } else if (!result.load(quantiser, left, count) || !other.load(quantiser, right, count)) {
    return false;
  }
  result.combine(op, other);
  return take(result), true;
}

HWY_NOINLINE std::size_t encode(const ValueKernels& type, const Quantiser& quantiser,
                                const std::byte* values, std::size_t count, std::byte* chunk) {
  // One large value spares the attempt in lanes.
  if (may_be_wide(type, quantiser)) {
    const auto first = read_at<double>(values);
    if (is_near(quantiser, first) && std::abs(first) >= lane_limit * quantiser.step)
      return encode_wide(type, quantiser, values, count, chunk);
  }
  Codes codes{type, count};
  codes.quantise(quantiser, values);
  if (codes.reach >= lane_limit) {
    if (may_be_wide(type, quantiser)) return encode_wide(type, quantiser, values, count, chunk);
    return reference_kernels(type.scalar).encode(quantiser, values, count, chunk);
  }
  const std::size_t size = codes.write(chunk, raw_chunk_size(count, type.size), values);
  return size != 0 ? size : write_raw_chunk(values, count, type.size, chunk);
}

/// Whole blocks of float32 without a mask decode in one pass, if their integers are small.
bool suits_one_pass(const ValueKernels& type, const ChunkLayout& layout) {
  return type.scalar == Scalar::float32 && layout.flags == 0 && layout.integers % block_length == 0;
}

bool is_in_reach_of_one_pass(const Quantiser& quantiser, std::uint32_t reach) {
  return reach <= float_reach && !(quantiser.sums_avoid_fill && quantiser.reaches_fill(reach));
}

template <class Reader>
HWY_NOINLINE void decode_in_one_pass(Reader reader, std::size_t count, std::int64_t first,
                                     double step, std::byte* values) {
  const hn::RebindToFloat<IntTag> d;
  const auto factor = Set(d, static_cast<float>(step));
  const auto store = [=](std::size_t index, Ints integers) HWY_ATTR {
    store_vector(Mul(ConvertTo(d, integers), factor), values + index * sizeof(float));
  };
  read_integers(reader, count / block_length, first, store);
}

HWY_NOINLINE void decode(const ValueKernels& type, const Quantiser& quantiser,
                         const ChunkLayout& layout, std::size_t count, std::byte* values) {
  if (suits_one_pass(type, layout) && is_in_reach_of_one_pass(quantiser, reach_of_widths(layout))) {
    decode_in_one_pass(BlockReader{layout}, count, layout.first, quantiser.step, values);
    return;
  }
  Codes codes{type, count};
  if (!layout.is_raw()) codes.read_places(layout);
  if (layout.is_raw() || codes.reach >= lane_limit) {
    if (!layout.is_raw() && may_be_wide(type, quantiser) && decode_wide(quantiser, layout, values))
      return;
    reference_kernels(type.scalar).decode(quantiser, layout, count, values);
    return;
  }
  std::byte* to = count % 64 == 0 ? values : codes.storage;
  const std::uint64_t repeated = layout.has(repeats) ? codes.bits_at(layout.repeated) : 0;
  const bool has_fills = layout.has(fills);
  type.dequantise_all(codes.integers.data(), quantiser.step, codes.reach,
                      has_fills ? codes.filled : codes.exceptions,
                      has_fills ? quantiser.fill_bits : repeated, codes.words, to);
  if (has_fills && layout.has(repeats)) {
    type.put_repeats(layout.masks[repeats], repeated, codes.words, to);
  }
  if (layout.has(literals)) type.put_literals(layout.masks[literals], layout.literal_values, to);
  if (quantiser.sums_avoid_fill) codes.avoid_fill(quantiser, to);
  if (to != values) std::memcpy(values, to, count * type.size);
}

HWY_NOINLINE void combine_integers(BuiltinOp op, Codes& left, Codes& right) {
  const IntTag d;
  std::int32_t* lefts = left.integers.data();
  const std::int32_t* rights = right.integers.data();
  const std::size_t count = 64 * left.words;
  for (std::size_t at = 0; at < count; at += lanes) {
    const Ints a = Load(d, lefts + at);
    const Ints b = Load(d, rights + at);
    Store(op == sum ? Add(a, b) : op == min ? Min(a, b) : Max(a, b), d, lefts + at);
  }
  left.reach += right.reach;
  left.filled.add(right.filled);
  left.exceptions.add(right.exceptions);
  left.exceptions.remove(left.filled);
}

/// Leaves the resulting exceptions in `left`'s storage.
HWY_NOINLINE void combine_exceptions(const Quantiser& quantiser, BuiltinOp op, Codes& left,
                                     Codes& right) {
  const ValueKernels& type = left.type;
  const kernels::KernelSet& set = kernels::active_kernels();
  const auto combine_pairs =
      op == sum ? set.sums().of(type.scalar).add_pair : set.array(op, Element{type.scalar});
  std::array<std::byte, 64 * sizeof(double)> results{};
  for (std::size_t word = 0; word < left.words; ++word) {
    const std::uint64_t lefts = left.exceptions.words[word] & ~right.filled.words[word];
    const std::uint64_t rights = right.exceptions.words[word] & ~left.filled.words[word];
    const std::size_t offset = 64 * word * type.size;
    if ((lefts & rights) != 0) {
      combine_pairs(left.values + offset, right.values + offset, results.data(), 64);
    }
    if (lefts != rights) {
      type.combine_lone_exceptions(quantiser, op, lefts & ~rights, left.values + offset,
                                   right.integers.data() + 64 * word, results.data());
      type.combine_lone_exceptions(quantiser, op, rights & ~lefts, right.values + offset,
                                   left.integers.data() + 64 * word, results.data());
    }
    for (std::size_t at = 0; at < 64 * type.size; at += sizeof(Ints)) {
      store_vector(load_vector(IntTag{}, results.data() + at), left.storage + offset + at);
    }
  }
  left.values = left.storage;
}

/// Gives false if an integer is too large for a lane.
HWY_NOINLINE bool load_combined(const Quantiser& quantiser, BuiltinOp op, const ChunkLayout& left,
                                const ChunkLayout& right, Codes& result) {
  Codes other{result.type, result.count};
  if (!result.load(quantiser, left) || !other.load(quantiser, right)) return false;
  if (!is_empty(result.exceptions) || !is_empty(other.exceptions)) {
    combine_exceptions(quantiser, op, result, other);
  }
  combine_integers(op, result, other);
  return true;
}

/// Whether the differences of a sum are the sums of the differences, and fit their lanes.
bool adds_as_differences(BuiltinOp op, const ChunkLayout& left, const ChunkLayout& right) {
  return op == sum && left.widths.top <= 30 && right.widths.top <= 30 &&
         ((left.flags == 0 && right.flags == 0) || share_fills(left, right));
}

HWY_NOINLINE std::size_t add_differences(const ChunkLayout& left, const ChunkLayout& right,
                                         std::size_t count, std::byte* chunk) {
  Differences differences;
  differences.ahead = {&differences, 0};
  differences.take_sum(left, right);
  std::byte* to = chunk + header_size;
  if (left.has(fills)) to = write_one_mask(left.masks[fills], to);
  return finish_chunk(chunk, differences.write(to), count, left.flags);
}

HWY_NOINLINE std::size_t combine(const ValueKernels& type, const Quantiser& quantiser, BuiltinOp op,
                                 const ChunkLayout& left, const ChunkLayout& right,
                                 std::size_t count, std::byte* chunk) {
  if (adds_as_differences(op, left, right)) return add_differences(left, right, count, chunk);
  Codes codes{type, count};
  if (load_combined(quantiser, op, left, right, codes)) {
    return codes.write(chunk, SIZE_MAX, right.is_raw() ? right.literal_values : nullptr);
  }
  std::size_t size = 0;
  const auto write = [&](WideIntegers& integers) HWY_ATTR {
    integers.measure();
    std::byte* to = chunk + header_size;
    const bool has_fills = share_fills(left, right);
    if (has_fills) to = write_one_mask(left.masks[fills], to);
    size = finish_chunk(chunk, integers.write(to), count, has_fills ? left.flags : 0);
  };
  if (may_be_wide(type, quantiser) && combine_wide(quantiser, op, left, right, count, write))
    return size;
  return reference_kernels(type.scalar).combine(quantiser, op, left, right, count, chunk);
}

HWY_NOINLINE void decode_combined(const ValueKernels& type, const Quantiser& quantiser,
                                  BuiltinOp op, const ChunkLayout& left, const ChunkLayout& right,
                                  std::size_t count, std::byte* values) {
  if (op == sum && suits_one_pass(type, left) && suits_one_pass(type, right) &&
      is_in_reach_of_one_pass(quantiser, reach_of_widths(left) + reach_of_widths(right))) {
    decode_in_one_pass(SumReader{BlockReader{left}, BlockReader{right}}, count,
                       left.first + right.first, quantiser.step, values);
    return;
  }
  Codes codes{type, count};
  if (!load_combined(quantiser, op, left, right, codes)) {
    const auto write = [&](const WideIntegers& integers) HWY_ATTR {
      share_fills(left, right) ? place_wide(quantiser, left, integers, values)
                               : integers.dequantise(quantiser.step, values);
    };
    if (may_be_wide(type, quantiser) && combine_wide(quantiser, op, left, right, count, write))
      return;
    reference_kernels(type.scalar).decode_combined(quantiser, op, left, right, count, values);
    return;
  }
  alignas(64) std::byte scratch[mask_length * sizeof(double) + chunk_slack];
  const bool has_exceptions = !is_empty(codes.exceptions);
  if (has_exceptions) type.write_literals(codes.exceptions, codes.values, scratch);
  std::byte* to = count % 64 == 0 ? values : codes.storage;
  type.dequantise_all(codes.integers.data(), quantiser.step, codes.reach, codes.filled,
                      quantiser.fill_bits, codes.words, to);
  if (has_exceptions) type.put_literals(codes.exceptions, scratch, to);
  if (quantiser.sums_avoid_fill) codes.avoid_fill(quantiser, to);
  if (to != values) std::memcpy(values, to, count * type.size);
}

template <class T, auto kernel, class... Arguments>
auto for_type(Arguments... arguments) -> decltype(kernel(value_kernels<T>, arguments...)) {
  return kernel(value_kernels<T>, arguments...);
}

ChunkKernels vector_kernels(Scalar scalar) {
  return with_float(scalar, []<class T>(T) {
    return ChunkKernels{parse, for_type<T, encode>, for_type<T, decode>, for_type<T, combine>,
                        for_type<T, decode_combined>};
  });
}

}  // namespace
}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
allfold::codec::ChunkKernels allfold::codec::simd_kernels(Scalar scalar,
                                                          kernels::SimdTarget target) {
  return ALLFOLD_FOR_TARGET_AS(ChunkKernels(Scalar), target, vector_kernels)(scalar);
}
#endif
