// Chunks of float64 whose integers need 64 bits. Highway includes this once for each target.
#if defined(ALLFOLD_VECTOR_WIDE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ALLFOLD_VECTOR_WIDE_INL
#undef ALLFOLD_VECTOR_WIDE_INL
#else
#define ALLFOLD_VECTOR_WIDE_INL
#endif

#include "codec/vector_codes-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::codec::HWY_NAMESPACE {

/// A field this wide lies within 8 bytes, wherever it starts. No grid gives wider ones to fewer
/// than 2,000 operands.
inline constexpr unsigned widest_field = 56;

/// A gapless run of a chunk's integers.
class WideIntegers {
 public:
  /// Whether all values are integers.
  HWY_NOINLINE bool quantise(const Quantiser& given, const std::byte* __restrict values,
                             std::size_t count) {
    const Quantiser quantiser = given;
    const std::uint64_t fill =
        quantiser.has_fill ? quantiser.fill_bits : kernels::FloatFormat<double>::infinity;
    std::uint64_t has_others = 0;
    for (std::size_t at = 0; at < count; ++at) {
      const auto value = read_at<double>(values, at);
      integers_[at] = integer_near(quantiser, value);
      has_others |=
          std::uint64_t{!is_near(quantiser, value)} | std::uint64_t{bits_of(value) == fill};
    }
    count_ = count;
    return has_others == 0;
  }

  HWY_NOINLINE void keep(const Mask& places) {
    std::size_t kept = 0;
    for (std::size_t at = 0; at < count_; kept += places.has(at++) ? 1 : 0)
      integers_[kept] = integers_[at];
    count_ = kept;
  }

  /// For a chunk that is not raw, with no field wider than `widest_field`.
  HWY_NOINLINE void unpack(const ChunkLayout& layout) {
    auto integer = static_cast<std::uint64_t>(layout.first);
    const std::byte* from = layout.blocks;
    std::int64_t* __restrict to = integers_;
    for (std::size_t block = 0; block < layout.widths.blocks; ++block, to += block_length) {
      const unsigned width = layout.widths.of[block];
      if (width == 0) std::fill_n(to, block_length, static_cast<std::int64_t>(integer));
      if (width == 0) continue;
      const unsigned spare = 64 - width;
#pragma GCC unroll 8
      for (unsigned at = 0; at < block_length / 2; ++at) {
        // The second half starts at a whole byte, so both share their shifts.
        const std::byte* field = from + at * width / 8;
        const unsigned raise = spare - at * width % 8;
        to[at] = read_at<std::int64_t>(field) << raise >> spare;
        to[at + block_length / 2] = read_at<std::int64_t>(field + width) << raise >> spare;
      }
#pragma GCC unroll 16
      for (unsigned at = 0; at < block_length; ++at)
        to[at] = static_cast<std::int64_t>(integer += static_cast<std::uint64_t>(to[at]));
      from += block_size(width);
    }
    count_ = layout.integers;
  }

  /// Gives false unless the chunk has only integers, and this class can read it.
  bool load(const Quantiser& quantiser, const ChunkLayout& layout, std::size_t count) {
    if (layout.is_raw()) return quantise(quantiser, layout.literal_values, count);
    return layout.flags == 0 && layout.widths.top <= widest_field && (unpack(layout), true);
  }

  HWY_NOINLINE void combine(BuiltinOp op, const WideIntegers& other) {
    for (std::size_t at = 0; at < count_; ++at) {
      const std::int64_t a = integers_[at];
      const std::int64_t b = other.integers_[at];
      integers_[at] = op == sum ? wrapping_add(a, b) : (a < b) == (op == min) ? a : b;
    }
  }

  HWY_NOINLINE void dequantise(double step, std::byte* __restrict values) const {
#pragma GCC unroll 4
    for (std::size_t at = 0; at < count_; ++at)
      write_at(static_cast<double>(integers_[at]) * step, values, at);
  }

  /// Turns the integers into their differences.
  HWY_NOINLINE const Widths& measure() {
    widths_.blocks = divide_up(count_, block_length);
    if (count_ != 0)
      std::fill(integers_ + count_, integers_ + widths_.blocks * block_length,
                integers_[count_ - 1]);
    deltas_[0] = 0;
    for (std::size_t at = 1; at < widths_.blocks * block_length; ++at)
      deltas_[at] = static_cast<std::int64_t>(static_cast<std::uint64_t>(integers_[at]) -
                                              static_cast<std::uint64_t>(integers_[at - 1]));
    const hn::ScalableTag<std::int64_t> d;
    for (std::size_t block = 0; block < widths_.blocks; ++block) {
      auto used = Zero(d);
      for (std::size_t at = 0; at < block_length; at += Lanes(d)) {
        const auto delta = Load(d, deltas_ + block * block_length + at);
        used = Or(used, Xor(Add(delta, delta), BroadcastSignBit(delta)));
      }
      alignas(64) std::int64_t parts[hn::MaxLanes(d)];
      Store(used, d, parts);
      std::int64_t all = 0;
      for (const std::int64_t part : parts) all |= part;
      widths_.of[block] = static_cast<std::uint8_t>(bits_needed(static_cast<std::uint64_t>(all)));
    }
    widths_.tally();
    return widths_;
  }

  /// After `measure`. Gives the end.
  HWY_NOINLINE std::byte* write(std::byte* to) const {
    if (widths_.blocks != 0) to = write_widths(integers_[0], widths_, to);
    for (std::size_t block = 0; block < widths_.blocks; ++block) {
      const unsigned width = widths_.of[block];
      const std::int64_t* deltas = deltas_ + block * block_length;
      width <= widest_field ? pack_wide_block<1>(deltas, width, to) : pack_block(deltas, width, to);
      to += block_size(width);
    }
    return to;
  }

 private:
  std::size_t count_ = 0;
  Widths widths_;
  alignas(64) std::int64_t integers_[mask_length];
  alignas(64) std::int64_t deltas_[mask_length];
};

}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
