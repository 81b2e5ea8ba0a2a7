// minloc and maxloc for MPI_DOUBLE_INT, MPI_LONG_INT, MPI_FLOAT_INT, MPI_2INT and MPI_SHORT_INT.

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/simd.hpp"
#include "kernels/storage.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_mpi_pairs.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/vector_memory-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::kernels::HWY_NAMESPACE {
namespace {

using Words = hn::ScalableTag<std::int64_t>;
using WordVector = hn::Vec<Words>;
constexpr std::size_t step = vector_size<Words>;
constexpr bool has_masked_stores = HWY_TARGET == HWY_AVX3;

/// The geometry of `Loc<Value, std::int32_t>`.
template <class Value>
struct Pair {
  static constexpr std::size_t width = std::max<std::size_t>(sizeof(Value), 4);
  static constexpr std::size_t extent = 2 * width;
  static constexpr std::size_t per_vector = step / extent;
  static constexpr bool is_padded = sizeof(Value) != 4;
  /// A vector that held the last pair would read its trailing padding, if it has any.
  static constexpr std::size_t scalar_only = width == 8 ? 1 : 0;

  static HWY_INLINE void copy(const std::byte* from, std::byte* to) {
    store(load<hwy::MakeUnsigned<Value>>(from), to);
    store(load<std::int32_t>(from + width), to + width);
  }

  /// Highway's BlendedStore may write old bytes back, so it is not used.
  static HWY_INLINE void store_members(WordVector pairs, std::byte* to) {
    if constexpr (!is_padded) {
      store_vector(pairs, to);
    } else {
#if HWY_TARGET == HWY_AVX3
      constexpr std::uint64_t members = width == 8 ? 0x0fff0fff0fff0fff : 0xf3f3f3f3f3f3f3f3;
      _mm512_mask_storeu_epi8(to, members, pairs.raw);
#else
      alignas(step) std::array<std::byte, step> bytes;
      store_vector(pairs, bytes.data());
#pragma GCC unroll 4
      for (std::size_t at = 0; at < step; at += extent) copy(bytes.data() + at, to + at);
#endif
    }
  }
};

/// `scalar::beats` for each lane, as a mask of all ones.
template <BuiltinOp op, class Value>
HWY_INLINE WordVector beats(WordVector member_bits, WordVector rival_bits) {
  const hn::Repartition<Value, Words> d;
  const auto member = BitCast(d, member_bits);
  const auto rival = BitCast(d, rival_bits);
  if constexpr (hwy::IsFloat<Value>()) {
    const auto falls_short = op == minloc ? Ge(member, rival) : Ge(rival, member);
    return BitCast(Words{}, VecFromMask(d, AndNot(falls_short, Eq(rival, rival))));
  } else {
    return BitCast(Words{}, VecFromMask(d, op == minloc ? Lt(member, rival) : Lt(rival, member)));
  }
}

/// Words whose sign bit says that the left pair wins, given 8-byte values and their indices.
template <BuiltinOp op, class Value>
HWY_INLINE WordVector judge_wide(WordVector left, WordVector left_index, WordVector right,
                                 WordVector right_index) {
  const auto is_lower = hn::ShiftLeft<32>(beats<minloc, std::int32_t>(left_index, right_index));
  return Or(beats<op, Value>(left, right), AndNot(beats<op, Value>(right, left), is_lower));
}

/// One word for each pair with an integer value of up to 4 bytes. The lower word wins.
template <BuiltinOp op, class Value>
HWY_INLINE WordVector rank_narrow(WordVector pairs) {
  // The index goes to the lower half, and the value above it, repeated if it is short.
  constexpr std::int64_t order = sizeof(Value) == 2 ? 0x0100010007060504 : 0x0302010007060504;
  constexpr std::int64_t flip = (op == maxloc ? ~std::int64_t{0xffffffff} : 0) | 0x80000000;
  const Words d;
  const auto bytes = OddEven(Set(d, order + 0x0808080808080808), Set(d, order));
  return Xor(TableLookupBytes(pairs, bytes), Set(d, flip));
}

/// A mask over the bytes of the left pairs that win.
template <BuiltinOp op, class Value>
HWY_INLINE hn::Mask<Words> left_wins(WordVector left, WordVector right) {
  if constexpr (sizeof(Value) == 8) {
    return Lt(judge_wide<op, Value>(DupEven(left), DupOdd(left), DupEven(right), DupOdd(right)),
              Zero(Words{}));
  } else if constexpr (hwy::IsFloat<Value>()) {
    const auto is_lower = beats<minloc, std::int32_t>(left, right);
    // An index may have the bits of a NaN, and to compare that as a float would raise FE_INVALID.
    const WordVector a = hn::ShiftLeft<32>(left);
    const WordVector b = hn::ShiftLeft<32>(right);
    return Lt(Or(beats<op, Value>(a, b), AndNot(beats<op, Value>(b, a), is_lower)), Zero(Words{}));
  } else {
    return Lt(rank_narrow<op, Value>(left), rank_narrow<op, Value>(right));
  }
}

HWY_INLINE std::uint64_t bits_of(hn::Mask<Words> mask) {
  std::array<std::uint8_t, 8> bits{};
  StoreMaskBits(Words{}, mask, bits.data());
  return bits[0];
}

/// One bit for each of 64 pairs, set where the left one wins.
template <BuiltinOp op, class Value>
HWY_INLINE std::uint64_t find_winners(const std::byte* left, const std::byte* right) {
  const Words d;
  std::uint64_t winners = 0;
#pragma GCC unroll 16
  for (std::size_t pair = 0; pair < 64; pair += step / 8) {
    const std::size_t at = pair * Pair<Value>::extent;
    const auto a = load_vector(d, left + at);
    const auto b = load_vector(d, right + at);
    if constexpr (sizeof(Value) == 8) {
      const auto next_a = load_vector(d, left + at + step);
      const auto next_b = load_vector(d, right + at + step);
      const auto signs =
          judge_wide<op, Value>(InterleaveLower(d, a, next_a), InterleaveUpper(d, a, next_a),
                                InterleaveLower(d, b, next_b), InterleaveUpper(d, b, next_b));
      winners |= bits_of(Lt(signs, Zero(d))) << pair;
    } else {
      winners |= bits_of(left_wins<op, Value>(a, b)) << pair;
    }
  }
  if constexpr (sizeof(Value) == 8 && step == 32) {
    // Interleaving works within 16 bytes, which left each four pairs in the order 0, 2, 1, 3.
    const std::uint64_t differing = (winners ^ (winners >> 1)) & 0x2222222222222222;
    winners ^= differing | (differing << 1);
  }
  return winners;
}

/// For each byte, the positions of its set bits, one in each byte from the lowest up.
constexpr auto set_bit_positions = [] {
  std::array<std::uint64_t, 256> table{};
  for (std::size_t bits = 0; bits < table.size(); ++bits) {
    for (int bit = 7; bit >= 0; --bit) {
      if ((bits >> bit & 1) != 0) table[bits] = table[bits] << 8 | bit;
    }
  }
  return table;
}();

/// Appends `first` plus the position of each set bit, and may write 8 bytes past the new end.
HWY_INLINE std::byte* list_set_bits(std::uint64_t bits, std::size_t first, std::byte* end) {
#pragma GCC unroll 8
  for (std::size_t shift = 0; shift < 64; shift += 8) {
    const std::uint64_t eight = bits >> shift & 0xff;
    store(set_bit_positions[eight] + (first + shift) * 0x0101010101010101, end);
    end += hwy::PopCount(eight);
  }
  return end;
}

/// Without masked stores each member costs a store, so in place only the pairs that change are
/// written. A list of them spares a mispredicted branch for each. Returns how many pairs are done.
template <BuiltinOp op, class Value>
HWY_INLINE std::size_t overwrite_losers(const std::byte* left, const std::byte* right,
                                        std::byte* out, std::size_t count) {
  using P = Pair<Value>;
  constexpr std::size_t batch = 256;
  const std::byte* other = out == right ? left : right;
  const std::uint64_t invert = out == right ? 0 : ~std::uint64_t{0};
  const std::size_t whole = (std::max(count, P::scalar_only) - P::scalar_only) / 64 * 64;
  std::array<std::byte, batch + 8> changed;
  for (std::size_t done = 0; done < whole; done += batch) {
    std::byte* end = changed.data();
    for (std::size_t first = 0; first < std::min(batch, whole - done); first += 64) {
      const std::size_t at = (done + first) * P::extent;
      end = list_set_bits(find_winners<op, Value>(left + at, right + at) ^ invert, first, end);
    }
    const std::byte* from = other + done * P::extent;
    std::byte* to = out + done * P::extent;
#pragma GCC unroll 4
    for (const std::byte* pair = changed.data(); pair != end; ++pair) {
      const std::size_t at = std::to_integer<std::size_t>(*pair) * P::extent;
      P::copy(from + at, to + at);
    }
  }
  return whole;
}

/// `scalar::beats` for each lane.
template <BuiltinOp op, class Values>
HWY_INLINE auto beats_mask(Values member, Values rival) {
  if constexpr (hwy::IsFloat<hn::TFromV<Values>>()) {
    return AndNot(op == minloc ? Ge(member, rival) : Ge(rival, member), Eq(rival, rival));
  } else {
    return op == minloc ? Lt(member, rival) : Lt(rival, member);
  }
}

/// Two vectors of pairs with 8-byte values. Taken apart into values and indices, they need half as
/// many comparisons.
template <BuiltinOp op, class Value>
HWY_INLINE void select_two_vectors(const std::byte* left, const std::byte* right, std::byte* out) {
  const Words d;
  const hn::Repartition<Value, Words> values;
  const auto take_apart = [d](const std::byte* pairs) HWY_ATTR {
    const auto first = load_vector(d, pairs);
    const auto second = load_vector(d, pairs + step);
    return std::pair{InterleaveLower(d, first, second), InterleaveUpper(d, first, second)};
  };
  const auto [a, a_index] = take_apart(left);
  const auto [b, b_index] = take_apart(right);
  const auto a_beats = RebindMask(d, beats_mask<op>(BitCast(values, a), BitCast(values, b)));
  const auto b_beats = RebindMask(d, beats_mask<op>(BitCast(values, b), BitCast(values, a)));
  const auto is_lower = Lt(hn::ShiftLeft<32>(a_index), hn::ShiftLeft<32>(b_index));
  const auto wins = Or(a_beats, AndNot(b_beats, is_lower));
  const auto value = IfThenElse(wins, a, b);
  const auto index = IfThenElse(wins, a_index, b_index);
  Pair<Value>::store_members(InterleaveLower(d, value, index), out);
  Pair<Value>::store_members(InterleaveUpper(d, value, index), out + step);
}

template <BuiltinOp op, class Value>
HWY_INLINE void select_singly(const std::byte* left, const std::byte* right, std::byte* out,
                              std::size_t first, std::size_t end) {
  using P = Pair<Value>;
  for (std::size_t at = first * P::extent; at < end * P::extent; at += P::extent) {
    const auto a = load<Value>(left + at);
    const auto b = load<Value>(right + at);
    const bool is_lower =
        load<std::int32_t>(left + at + P::width) < load<std::int32_t>(right + at + P::width);
    const bool wins =
        scalar::left_pair_wins(scalar::beats<op>(a, b), scalar::beats<op>(b, a), is_lower);
    P::copy((wins ? left : right) + at, out + at);
  }
}

/// Combining a pair twice does no harm, even in place. So the first and last vectors overlap the
/// others, which are then aligned.
template <BuiltinOp op, class Value>
void select_pairs(const std::byte* left, const std::byte* right, std::byte* out,
                  std::size_t count) {
  using P = Pair<Value>;
  const std::size_t end = std::max(count, P::scalar_only) - P::scalar_only;
  if (end < P::per_vector) return select_singly<op, Value>(left, right, out, 0, count);
  const auto select_vector = [=](std::size_t first) HWY_ATTR {
    const auto a = load_vector(Words{}, left + first * P::extent);
    const auto b = load_vector(Words{}, right + first * P::extent);
    P::store_members(IfThenElse(left_wins<op, Value>(a, b), a, b), out + first * P::extent);
  };
  std::size_t done = 0;
  if constexpr (P::is_padded && !has_masked_stores) {
    if (out == left || out == right) done = overwrite_losers<op, Value>(left, right, out, count);
  } else if (end >= 16 * P::per_vector) {
    done = (0 - reinterpret_cast<std::uintptr_t>(out)) % step / P::extent;
  }
  const std::size_t skipped = P::is_padded && !has_masked_stores ? 0 : done;
  if constexpr (sizeof(Value) == 8) {
    for (; done + 2 * P::per_vector <= end; done += 2 * P::per_vector) {
      const std::size_t at = done * P::extent;
      select_two_vectors<op, Value>(left + at, right + at, out + at);
    }
  }
#pragma GCC unroll 2
  for (; done + P::per_vector <= end; done += P::per_vector) select_vector(done);
  if (done != end) select_vector(end - P::per_vector);
  if (skipped != 0) select_vector(0);
  select_singly<op, Value>(left, right, out, end, count);
}

template <class Value>
void replace_pairs(const std::byte* left, const std::byte* /*right*/, std::byte* out,
                   std::size_t count) {
  using P = Pair<Value>;
  std::size_t done = 0;
  for (; done + P::per_vector + P::scalar_only <= count; done += P::per_vector) {
    P::store_members(load_vector(Words{}, left + done * P::extent), out + done * P::extent);
  }
  for (; done < count; ++done) P::copy(left + done * P::extent, out + done * P::extent);
}

template <class Value>
void add_pair(KernelSet& kernels) {
  constexpr Element element = element_of<Loc<Value, std::int32_t>>;
  kernels.set(minloc, element, select_pairs<minloc, Value>);
  kernels.set(maxloc, element, select_pairs<maxloc, Value>);
  if constexpr (Pair<Value>::is_padded && has_masked_stores) {
    kernels.set(replace, element, replace_pairs<Value>);
  }
}

void add_mpi_pairs(KernelSet& kernels) {
  add_pair<double>(kernels);
  add_pair<std::int64_t>(kernels);
  add_pair<float>(kernels);
  add_pair<std::int32_t>(kernels);
  add_pair<std::int16_t>(kernels);
}

}  // namespace
}  // namespace allfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void allfold::kernels::add_simd_mpi_pairs(SimdTarget target, KernelSet& kernels) {
  ALLFOLD_FOR_TARGET(target, add_mpi_pairs)(kernels);
}
#endif
