// Mostly plain loops, which the compiler vectorises for each target. All give the same bits.
#include "codec/compact/kernels.hpp"

#include <cmath>

#include "codec/bit_blocks.hpp"
#include "core/floats.hpp"
#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/compact/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace allfold::codec::HWY_NAMESPACE {
namespace {

using Word = std::uint32_t;

/// Only those of float64 can pass 32 bits.
template <class T>
using IntegerOf = std::conditional_t<std::same_as<T, double>, std::int64_t, std::int32_t>;

template <class Number>
HWY_INLINE void to_planes(const std::byte* __restrict numbers, std::size_t count,
                          Planes<std::byte> planes) {
  for (unsigned plane = 0; plane < planes.count; ++plane) {
    std::byte* __restrict to = planes.first + plane * planes.stride;
    for (std::size_t at = 0; at < count; ++at)
      to[at] = static_cast<std::byte>(read_at<Number>(numbers, at) >> 8 * plane);
  }
}

template <class Number>
HWY_INLINE void add_planes(Planes<const std::byte> planes, std::size_t count,
                           Number* __restrict numbers) {
  for (unsigned plane = 0; plane < planes.count; ++plane) {
    const std::byte* __restrict from = planes.first + plane * planes.stride;
    for (std::size_t at = 0; at < count; ++at)
      numbers[at] =
          static_cast<Number>(numbers[at] | std::to_integer<Number>(from[at]) << 8 * plane);
  }
}

template <class T>
void quantise_chunk(const Quantiser& given, const std::byte* __restrict values, std::size_t count,
                    Tops& tops, Planes<std::byte> planes) {
  using Integer = IntegerOf<T>;
  using Bits = typename kernels::FloatFormat<T>::Bits;
  const Quantiser quantiser = given;
  std::array<Integer, chunk_length> wide;
  Integer* __restrict integers = wide.data();
  if constexpr (std::same_as<Integer, std::int32_t>) integers = tops.of.data();
  Integer has_others = quantiser.reaches_fill(INT64_MAX) ? 1 : 0;
  const auto fill = static_cast<Bits>(quantiser.has_fill ? quantiser.fill_bits
                                                         : kernels::FloatFormat<T>::infinity);
  for (std::size_t at = 0; at < count; ++at) {
    const T value = read_at<T>(values, at);
    integers[at] = static_cast<Integer>(integer_near(quantiser, value));
    has_others |= Integer{!is_near(quantiser, value)} | Integer{std::bit_cast<Bits>(value) == fill};
  }
  tops.has_gaps = has_others != 0;
  if (tops.has_gaps) {
    std::uint8_t* __restrict is_gap = tops.is_gap.data();
    const auto largest = static_cast<RealOf<T>>(quantiser.largest);
    Integer is_undecided = quantiser.reaches_fill(INT64_MAX) ? 1 : 0;
    for (std::size_t at = 0; at < count; ++at) {
      const T value = read_at<T>(values, at);
      const Integer is_out = Integer{!(absolute(to_real(value)) <= largest)} |
                             Integer{std::bit_cast<Bits>(value) == fill};
      is_gap[at] = static_cast<std::uint8_t>(is_out);
      integers[at] &= is_out - 1;
      is_undecided |= (is_out | Integer{is_near(quantiser, value)}) ^ 1;
    }
    for (std::size_t at = 0; is_undecided != 0 && at < count; ++at) {
      const Code<T> code = quantise(quantiser, read_at<T>(values, at));
      integers[at] = static_cast<Integer>(code.integer);
      is_gap[at] = code.kind != Kind::integer ? 1 : 0;
    }
  }
  if constexpr (std::same_as<Integer, std::int64_t>) {
    to_planes<std::uint64_t>(reinterpret_cast<const std::byte*>(integers), count, planes);
    for (std::size_t at = 0; at < count; ++at)
      tops.of[at] = static_cast<std::int32_t>(integers[at] >> 8 * planes.count);
  }
}

template <class T>
void dequantise_chunk(const Quantiser& quantiser, const Ends& ends, const Tops& tops,
                      Planes<const std::byte> planes, std::size_t count,
                      std::byte* __restrict values) {
  using Real = RealOf<T>;
  const double step = quantiser.step;
  const std::array<Real, 4> limits{static_cast<Real>(ends.low_trigger), static_cast<Real>(ends.low),
                                   static_cast<Real>(ends.high_trigger),
                                   static_cast<Real>(ends.high)};
  const auto decode = [&](const auto* __restrict integers) HWY_ATTR {
    for (std::size_t at = 0; at < count; ++at) {
      Real value = to_real(round_to<T>(static_cast<double>(integers[at]) * step));
      value = value <= limits[0] ? limits[1] : value;
      value = value >= limits[2] ? limits[3] : value;
      if constexpr (Float16Bit<T>)
        write_at(T::from_float(value), values, at);
      else
        write_at(value, values, at);
    }
  };
  if constexpr (std::same_as<T, double>) {
    if (planes.count != 0) {
      std::array<std::int64_t, chunk_length> integers;
      for (std::size_t at = 0; at < count; ++at)
        integers[at] = std::int64_t{tops.of[at]} << 8 * planes.count;
      add_planes(planes, count, integers.data());
      return decode(integers.data());
    }
  }
  decode(tops.of.data());
}

template <class Bits>
void split_chunk(const std::byte* __restrict values, std::size_t count, Tops& tops,
                 Planes<std::byte> planes) {
  to_planes<Bits>(values, count, planes);
  for (std::size_t at = 0; planes.count < sizeof(Bits) && at < count; ++at)
    tops.of[at] = top_of_bits(read_at<Bits>(values, at), planes.count);
}

template <class Bits>
void join_chunk(const Tops& tops, Planes<const std::byte> planes, std::size_t count,
                std::byte* __restrict values) {
  std::array<Bits, chunk_length> numbers{};
  for (std::size_t at = 0; planes.count < sizeof(Bits) && at < count; ++at) {
    const std::int32_t top = tops.of[at];
    numbers[at] = static_cast<Bits>(static_cast<Bits>(top ^ top >> 31) << 8 * planes.count |
                                    static_cast<Bits>(top < 0) << (8 * sizeof(Bits) - 1));
  }
  add_planes(planes, count, numbers.data());
  std::memcpy(values, numbers.data(), count * sizeof(Bits));
}

/// Past 2^22 this is no rounding, but still the same on every machine.
HWY_INLINE Word predicted(const Predictor& predictor, const float* own) {
  std::array<float, 3> sums{};  // Short chains let the additions overlap.
#pragma GCC unroll 9
  for (std::size_t tap = 0; tap < Predictor::taps; ++tap) {
    const float term = predictor.weights[tap] * *(own - predictor.lags[tap]);
    sums[tap / 3] = tap % 3 == 0 ? term : sums[tap / 3] + term;
  }
  return std::bit_cast<Word>(sums[0] + sums[1] + sums[2] + 0x1.8p23F) -
         std::bit_cast<Word>(0x1.8p23F);
}

namespace hn = hwy::HWY_NAMESPACE;
using Words = hn::CappedTag<Word, 16>;
using Narrowed = hn::Rebind<std::uint8_t, Words>;
/// A byte for each code of a group, as words, so that four move at once.
using Quads = std::array<Word, group_size / 4>;
template <unsigned bits>
constexpr Word field_mask = ((1U << bits) - 1) * 0x01010101;

/// A byte holds a field of each of the group's parts, so no bit moves between bytes.
template <unsigned bits>
HWY_INLINE void put_fields(const Word* group, unsigned shift, std::byte*& to) {
  alignas(32) Quads quads;
  for (std::size_t at = 0; at < group_size; at += Lanes(Words{})) {
    const auto field = And(ShiftRightSame(Load(Words{}, group + at), static_cast<int>(shift)),
                           Set(Words{}, (1U << bits) - 1));
    Store(U8FromU32(field), Narrowed{}, reinterpret_cast<std::uint8_t*>(quads.data()) + at);
  }
  Quads read;
  std::memcpy(read.data(), quads.data(), group_size);
  std::array<Word, bits> joined{};
  for (std::size_t at = 0; at < read.size(); ++at)
    joined[at % bits] |= read[at] << at / bits * bits;
  std::memcpy(std::exchange(to, to + sizeof joined), joined.data(), sizeof joined);
}

/// Appends the fields to the codes' higher bits.
template <unsigned bits>
HWY_INLINE void get_fields(Word* group, unsigned shift, const std::byte*& from) {
  std::array<Word, bits> joined;
  std::memcpy(joined.data(), std::exchange(from, from + sizeof joined), sizeof joined);
  Quads quads;
  for (std::size_t at = 0; at < quads.size(); ++at)
    quads[at] = joined[at % bits] >> at / bits * bits & field_mask<bits>;
  alignas(32) std::array<std::uint8_t, group_size> fields;
  std::memcpy(fields.data(), quads.data(), group_size);
  for (std::size_t at = 0; at < group_size; at += Lanes(Words{})) {
    const auto field = PromoteTo(Words{}, Load(Narrowed{}, &fields[at]));
    Store(Or(Load(Words{}, group + at), ShiftLeftSame(field, static_cast<int>(shift))), Words{},
          group + at);
  }
}

/// Calls `move.operator()<bits>(shift, cursor)` for each field of a group, from the highest.
template <class Byte, class Move>
HWY_INLINE void for_each_field(unsigned width, SectionCursors<Byte>& cursors, Move move) {
  const auto move_field = [&](unsigned bits, unsigned shift, Byte*& cursor) HWY_ATTR {
    if (bits == 8) return move.template operator()<8>(shift, cursor);
    if (bits == 4) return move.template operator()<4>(shift, cursor);
    bits == 2 ? move.template operator()<2>(shift, cursor)
              : move.template operator()<1>(shift, cursor);
  };
  if (width == 0) return;
  unsigned left = width > 8 ? width - 8 : 0;
  Byte** cursor = &cursors[section_of(width)];
  for (unsigned bits = field_bits(width);;
       bits = std::bit_floor(std::min(left, 8U)), left -= bits) {
    move_field(bits, left, *cursor);
    if (left == 0) return;
    cursor = &cursors.back();
  }
}

HWY_FLATTEN void pack_chunk(const Predictor& given, Tops& tops, std::size_t groups, float* history,
                            std::uint8_t* widths, SectionCursors<std::byte>& cursors) {
  const Predictor predictor = given;
  const std::size_t count = groups * group_size;
  std::int32_t carried = tops.last;
  for (std::size_t at = 0; tops.has_gaps && at < count; ++at) {
    const std::int32_t own = tops.of[at];
    tops.of[at] = carried = own ^ ((own ^ carried) & -std::int32_t{tops.is_gap[at]});
  }
  alignas(64) std::array<Word, chunk_length> codes;
  codes[0] = static_cast<Word>(tops.of[0]) - static_cast<Word>(tops.last);
  for (std::size_t at = 1; at < count; ++at)
    codes[at] = static_cast<Word>(tops.of[at]) - static_cast<Word>(tops.of[at - 1]);
  tops.last = tops.of[count - 1];
  for (std::size_t at = 0; at < count; ++at)
    history[at] = static_cast<float>(static_cast<std::int32_t>(codes[at]));
  for (std::size_t at = 0; at < count; ++at) {
    const auto residual = static_cast<std::int32_t>(codes[at] - predicted(predictor, history + at));
    codes[at] = static_cast<Word>(residual << 1 ^ residual >> 31);
  }
  for (std::size_t at = 0; tops.has_gaps && at < count; ++at)
    codes[at] &= Word{tops.is_gap[at]} - 1;
  for (std::size_t number = 0; number < groups; ++number) {
    Word used = 0;
    for (std::size_t at = 0; at < group_size; ++at) used |= codes[number * group_size + at];
    widths[number] = static_cast<std::uint8_t>(std::bit_width(used));
  }
  for (std::size_t number = 0; number < groups; ++number) {
    const Word* group = &codes[number * group_size];
    for_each_field(widths[number], cursors,
                   [&]<unsigned bits>(unsigned shift, std::byte*& to)
                       HWY_ATTR { put_fields<bits>(group, shift, to); });
  }
}

HWY_FLATTEN void unpack_chunk(const Predictor& given, Tops& tops, std::size_t groups,
                              float* history, const std::uint8_t* widths,
                              SectionCursors<const std::byte>& cursors) {
  const Predictor predictor = given;
  const std::size_t count = groups * group_size;
  alignas(64) std::array<Word, chunk_length> codes{};
  for (std::size_t number = 0; number < groups; ++number) {
    Word* group = &codes[number * group_size];
    for_each_field(widths[number], cursors,
                   [&]<unsigned bits>(unsigned shift, const std::byte*& from)
                       HWY_ATTR { get_fields<bits>(group, shift, from); });
  }
  if (!tops.has_gaps) tops.is_gap = {};
  const std::size_t nearest = *std::ranges::min_element(predictor.lags);
  const std::size_t stride = nearest == 0 ? count : nearest / 16 * 16;
  for (std::size_t first = 0; first < count; first += stride) {
    const std::size_t end = std::min(count, first + stride);
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (std::size_t at = first; at < end; ++at) {
      const Word residual = codes[at] >> 1 ^ (0 - (codes[at] & 1));
      codes[at] = (residual + predicted(predictor, history + at)) & (Word{tops.is_gap[at]} - 1);
      history[at] = static_cast<float>(static_cast<std::int32_t>(codes[at]));
    }
  }
  auto sum = static_cast<Word>(tops.last);
#pragma GCC unroll 8
  for (std::size_t at = 0; at < count; ++at)
    tops.of[at] = static_cast<std::int32_t>(sum += codes[at]);
  tops.last = static_cast<std::int32_t>(sum);
}

CompactKernels kernels_of(Scalar scalar) {
  return with_float(scalar, []<class T>(T) {
    using Bits = typename kernels::FloatFormat<T>::Bits;
    return CompactKernels{quantise_chunk<T>, dequantise_chunk<T>, split_chunk<Bits>,
                          join_chunk<Bits>,  pack_chunk,          unpack_chunk};
  });
}

}  // namespace
}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
allfold::codec::CompactKernels allfold::codec::compact_kernels(Scalar scalar,
                                                               std::string_view target) {
  const auto simd = kernels::simd_target_named(target);
  if (!simd) return HWY_STATIC_DISPATCH(kernels_of)(scalar);
  return ALLFOLD_FOR_TARGET_AS(CompactKernels(Scalar), *simd, kernels_of)(scalar);
}
#endif
