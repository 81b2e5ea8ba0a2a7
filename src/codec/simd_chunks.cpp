// The chunk kernels in 32-bit lanes. A chunk with larger integers goes to the reference.

#include "codec/chunk_kernels.hpp"
#include "kernels/kernel_set.hpp"
#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/simd_chunks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "codec/vector_codes-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::codec::HWY_NAMESPACE {
namespace {

HWY_FLATTEN Status parse(const std::byte* chunk, std::size_t value_size, bool has_fill,
                         ChunkLayout& layout) {
  return parse_chunk(chunk, value_size, has_fill, layout);
}

template <class T>
std::size_t encode(const Quantiser& quantiser, const std::byte* values, std::size_t count,
                   std::byte* chunk) {
  Codes<T> codes{count};
  codes.quantise(quantiser, values);
  if (codes.reach >= lane_limit) {
    return reference_kernels(element_of<T>.value).encode(quantiser, values, count, chunk);
  }
  const std::size_t size = codes.write(chunk, raw_chunk_size(count, sizeof(T)));
  return size != 0 ? size : write_raw_chunk(values, count, sizeof(T), chunk);
}

/// Whole blocks of float32 without a mask decode in one pass. Gives false if it could not.
template <class Reader>
HWY_NOINLINE bool decode_at_once(Reader reader, std::size_t count, std::int64_t first, double step,
                                 std::byte* values) {
  const hn::RebindToFloat<IntTag> d;
  const auto factor = Set(d, static_cast<float>(step));
  const auto store = [=](std::size_t index, Ints integers) HWY_ATTR {
    store_vector(Mul(ConvertTo(d, integers), factor), values + index * sizeof(float));
  };
  return count % block_length == 0 && first >= -std::int64_t{float_reach} && first <= float_reach &&
         read_integers(reader, count / block_length, first, store) <= float_reach;
}

template <class T>
void decode(const Quantiser& quantiser, const ChunkLayout& layout, std::size_t count,
            std::byte* values) {
  if (std::same_as<T, float> && layout.flags == 0 && layout.widths.top <= 31 &&
      decode_at_once(BlockReader{layout}, count, layout.first, quantiser.step, values)) {
    return;
  }
  Codes<T> codes{count};
  if (!layout.is_raw()) codes.read(layout);
  if (layout.is_raw() || codes.reach >= lane_limit) {
    return reference_kernels(element_of<T>.value).decode(quantiser, layout, count, values);
  }
  std::byte* to = count % 64 == 0 ? values : codes.storage;
  const std::uint64_t repeated = layout.has(repeats) ? bits_of(read_at<T>(layout.repeated)) : 0;
  const bool has_fills = layout.has(fills);
  dequantise_all<T>(codes.integers.data(), quantiser.step, codes.reach,
                    has_fills ? codes.filled : codes.exceptions,
                    has_fills ? quantiser.fill_bits : repeated, codes.words, to);
  if (has_fills && layout.has(repeats)) {
    put_repeats<T>(layout.masks[repeats], repeated, codes.words, to);
  }
  if (layout.has(literals)) put_literals<T>(layout, to);
  if (to != values) std::memcpy(values, to, count * sizeof(T));
}

HWY_NOINLINE void combine_integers(BuiltinOp op, Places& left, Places& right) {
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
template <class T>
HWY_NOINLINE void combine_exceptions(const Quantiser& quantiser, BuiltinOp op, Codes<T>& left,
                                     Codes<T>& right) {
  const kernels::KernelSet& set = kernels::active_kernels();
  const auto combine_pairs =
      op == sum ? set.sums().of(element_of<T>.value).add_pair : set.array(op, element_of<T>);
  for (std::size_t word = 0; word < left.words; ++word) {
    const std::uint64_t lefts = left.exceptions.words[word];
    const std::uint64_t rights = right.exceptions.words[word];
    const std::size_t offset = 64 * word * sizeof(T);
    std::array<std::byte, 64 * sizeof(T)> results{};
    if ((lefts & rights) != 0) {
      combine_pairs(left.values + offset, right.values + offset, results.data(), 64);
    }
    const std::uint64_t filled = left.filled.words[word] | right.filled.words[word];
    for (std::uint64_t alone = (lefts ^ rights) & ~filled; alone != 0; alone &= alone - 1) {
      const std::size_t place = 64 * word + std::countr_zero(alone);
      const Code<T> code = combine_codes(quantiser, op, left.at(place), right.at(place));
      write_at(code.exception, results.data(), place % 64);
    }
    std::memcpy(left.storage + offset, results.data(), results.size());
  }
  left.values = left.storage;
}

/// Gives false if an integer is too large for a lane.
template <class T>
HWY_NOINLINE bool load_combined(const Quantiser& quantiser, BuiltinOp op, const ChunkLayout& left,
                                const ChunkLayout& right, Codes<T>& result) {
  Codes<T> other{result.count};
  if (!result.load(quantiser, left) || !other.load(quantiser, right)) return false;
  if (!result.exceptions.is_empty() || !other.exceptions.is_empty()) {
    combine_exceptions(quantiser, op, result, other);
  }
  combine_integers(op, result, other);
  return true;
}

/// Whether the differences of a sum are the sums of the differences, and fit their lanes.
bool adds_as_differences(BuiltinOp op, const ChunkLayout& left, const ChunkLayout& right) {
  if (op != sum || left.flags != right.flags || left.flags > 1U << fills) return false;
  if (left.widths.top > 30 || right.widths.top > 30) return false;
  return left.flags == 0 || (left.counts[fills] != 0 && left.masks[fills] == right.masks[fills]);
}

HWY_NOINLINE std::size_t add_differences(const ChunkLayout& left, const ChunkLayout& right,
                                         std::size_t count, std::byte* chunk) {
  Differences differences;
  differences.take_sum(left, right);
  std::byte* to = chunk + header_size;
  if (left.has(fills)) to = write_one_mask(left.masks[fills], to);
  return finish_chunk(chunk, differences.write(to), count, left.flags);
}

template <class T>
std::size_t combine(const Quantiser& quantiser, BuiltinOp op, const ChunkLayout& left,
                    const ChunkLayout& right, std::size_t count, std::byte* chunk) {
  if (adds_as_differences(op, left, right)) return add_differences(left, right, count, chunk);
  Codes<T> codes{count};
  if (load_combined(quantiser, op, left, right, codes)) return codes.write(chunk, SIZE_MAX);
  return reference_kernels(element_of<T>.value).combine(quantiser, op, left, right, count, chunk);
}

template <class T>
void decode_combined(const Quantiser& quantiser, BuiltinOp op, const ChunkLayout& left,
                     const ChunkLayout& right, std::size_t count, std::byte* values) {
  if (std::same_as<T, float> && left.flags == 0 && adds_as_differences(op, left, right) &&
      decode_at_once(SumReader{BlockReader{left}, BlockReader{right}}, count,
                     wrapping_add(left.first, right.first), quantiser.step, values)) {
    return;
  }
  Codes<T> codes{count};
  if (!load_combined(quantiser, op, left, right, codes)) {
    const auto reference = reference_kernels(element_of<T>.value).decode_combined;
    return reference(quantiser, op, left, right, count, values);
  }
  alignas(64) std::byte whole_words[mask_length * sizeof(T)];
  std::byte* to = count % 64 == 0 ? values : whole_words;
  dequantise_all<T>(codes.integers.data(), quantiser.step, codes.reach, codes.filled,
                    quantiser.fill_bits, codes.words, to);
  for_each_place(codes.exceptions, [&](std::size_t place, std::size_t run) HWY_ATTR {
    std::memcpy(to + place * sizeof(T), codes.values + place * sizeof(T), run * sizeof(T));
  });
  if (to != values) std::memcpy(values, to, count * sizeof(T));
}

ChunkKernels vector_kernels(Scalar scalar) {
  return with_type(scalar, []<class T>(T) {
    return ChunkKernels{parse, encode<T>, decode<T>, combine<T>, decode_combined<T>};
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
