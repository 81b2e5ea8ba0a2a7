// Packs differences from 32-bit lanes. Highway includes this once for each target.
#if defined(ALLFOLD_VECTOR_PACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ALLFOLD_VECTOR_PACK_INL
#undef ALLFOLD_VECTOR_PACK_INL
#else
#define ALLFOLD_VECTOR_PACK_INL
#endif

#include "codec/quantiser.hpp"
#include "codec/vector_unpack-inl.hpp"
#include "core/sizes.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::codec::HWY_NAMESPACE {

/// Widths are found for a vector of blocks at a time.
inline constexpr std::size_t group_length = lanes * block_length;

/// A chunk's integers, with room for a vector before them and after them.
struct IntegerBuffer {
  alignas(64) std::int32_t storage[mask_length + 2 * block_length];

  std::int32_t* data() { return storage + block_length; }
  [[nodiscard]] const std::int32_t* data() const { return storage + block_length; }
};

/// Each group of `lanes / blocks` lanes holds the bits that one block's zigzag codes use.
template <std::size_t blocks, class Next>
HWY_INLINE Ints used_bits(Next& next) {
  const IntTag d;
  if constexpr (blocks == 1) {
    Ints bits = Zero(d);
    for (const Ints deltas : next().vectors) {
      bits = Or(bits, Xor(Add(deltas, deltas), BroadcastSignBit(deltas)));
    }
    return bits;
  } else {
    const Ints low = used_bits<blocks / 2>(next);
    const Ints high = used_bits<blocks / 2>(next);
    return Or(ConcatEven(d, high, low), ConcatOdd(d, high, low));
  }
}

/// `next` gives blocks, up to a whole group. `widths.blocks` is set already.
template <class Next>
HWY_INLINE void find_widths(Next next, Widths& widths) {
  const IntTag d;
  const hn::RebindToUnsigned<IntTag> words;
  const hn::Rebind<std::uint8_t, IntTag> bytes;
  for (std::size_t block = 0; block < widths.blocks; block += lanes) {
    const auto bits = BitCast(words, used_bits<lanes>(next));
    // With a 0 after its leading 1, a number cannot round up to the next exponent.
    const Ints sparse = BitCast(d, AndNot(hn::ShiftRight<1>(bits), bits));
    const auto as_float = BitCast(words, ConvertTo(hn::RebindToFloat<IntTag>{}, sparse));
    const Ints width = Sub(BitCast(d, hn::ShiftRight<23>(as_float)), Set(d, 126));
    StoreU(DemoteTo(bytes, Min(width, Set(d, 32))), bytes, widths.of + block);
  }
  widths.tally();
}

/// Joins 8 fields of one width in 16-bit lanes: in twos, in fours, and then byte by byte.
struct alignas(16) Packing {
  std::uint32_t field[4];
  std::uint32_t second_field[4];
  std::uint32_t lower[4];
  std::uint64_t pair_bits[2];
  std::uint64_t half_byte[2];
  std::uint8_t first_bytes[16];
  std::uint8_t second_bytes[16];
};

inline constexpr auto packings = [] {
  std::array<Packing, 17> table{};
  for (unsigned width = 0; width <= 16; ++width) {
    Packing& row = table[width];
    for (unsigned at = 0; at < 16; ++at) {
      row.field[at % 4] = (1U << width) - 1;
      row.second_field[at % 4] = row.field[at % 4] << width;
      row.lower[at % 4] = 16 - width;
      row.pair_bits[at % 2] = 2 * width;
      row.half_byte[at % 2] = 4 * (at % 2) * (width % 2);
      row.first_bytes[at] = at < 8 ? 0xff : 0;
      const unsigned source = at - width / 2;
      row.second_bytes[at] = static_cast<std::uint8_t>(source < 8 ? 8 + source : 0x80);
    }
  }
  return table;
}();

using ShortTag = hn::CappedTag<std::int16_t, block_length>;

HWY_INLINE hn::Vec<ShortTag> load_shorts(const std::int32_t* from) {
  const IntTag d;
#if HWY_TARGET == HWY_AVX3
  return {_mm512_cvtepi32_epi16(Load(d, from).raw)};
#elif HWY_TARGET == HWY_AVX2
  const __m256i mixed = _mm256_packs_epi32(Load(d, from).raw, Load(d, from + lanes).raw);
  return {_mm256_permute4x64_epi64(mixed, 0xd8)};
#else
  const hn::Half<ShortTag> half;
  return Combine(ShortTag{}, DemoteTo(half, Load(d, from + lanes)), DemoteTo(half, Load(d, from)));
#endif
}

HWY_INLINE auto join_fields(hn::Vec<ShortTag> fields, const Packing& row) {
  const hn::Repartition<std::uint32_t, ShortTag> d32;
  const hn::Repartition<std::uint64_t, ShortTag> d64;
  const hn::Repartition<std::uint8_t, ShortTag> d8;
  const auto loose = BitCast(d32, fields);
  const auto second = Shr(loose, LoadDup128(d32, row.lower));
  const auto twos = BitCast(d64, OrAnd(And(loose, LoadDup128(d32, row.field)), second,
                                       LoadDup128(d32, row.second_field)));
  const auto fours = OrAnd(Shl(hn::ShiftRight<32>(twos), LoadDup128(d64, row.pair_bits)), twos,
                           Set(d64, 0xffffffffU));
  const auto bytes = BitCast(d8, Shl(fours, LoadDup128(d64, row.half_byte)));
  return OrAnd(TableLookupBytesOr0(bytes, LoadDup128(d8, row.second_bytes)), bytes,
               LoadDup128(d8, packings[0].first_bytes));
}

/// Without a branch, `joined` fields at a time, which must fit 56 bits.
template <unsigned joined, class Delta>
HWY_NOINLINE void pack_wide_block(const Delta* deltas, unsigned width, std::byte* to) {
  const std::uint64_t field = low_bits(width);
  // Each half of a block starts at a whole byte.
  for (const Delta* end = deltas + block_length; deltas != end; deltas += block_length / 2) {
    std::uint64_t word = 0;
    unsigned used = 0;
#pragma GCC unroll 8
    for (unsigned at = 0; at < block_length / 2; at += joined) {
      const std::uint64_t second = joined == 2 ? (deltas[at + 1] & field) << width : 0;
      word |= ((deltas[at] & field) | second) << used;
      write_at(word, to);
      used += joined * width;
      to += used / 8;
      word >>= used / 8 * 8;
      used %= 8;
    }
  }
}

/// Fetches the next chunk's values during two passes over this one's blocks, which leave the
/// memory idle.
struct Prefetcher {
  const void* next;
  std::size_t value_size;

  HWY_INLINE void step() {
    __builtin_prefetch(next, 0, 2);
    next = displace(next, Offset{static_cast<std::int64_t>(block_length / 2 * value_size)});
  }
};

/// Gives the end of the blocks.
HWY_NOINLINE inline std::byte* pack_blocks(const std::int32_t* deltas, const Widths& widths,
                                           Prefetcher ahead, std::byte* to) {
  const std::size_t blocks = widths.blocks;
  for (std::size_t block = 0; block < blocks; ++block, deltas += block_length) {
    const unsigned width = widths.of[block];
    ahead.step();
    if (HWY_LIKELY(width <= 16)) {
      const auto joined = join_fields(load_shorts(deltas), packings[width]);
#if HWY_TARGET & (HWY_AVX3 | HWY_AVX2)
      const hn::Full128<std::uint8_t> half;
      store_vector(LowerHalf(half, joined), to);
      store_vector(UpperHalf(half, joined), to + width);
#else
      store_vector(joined, to);
      store_vector(join_fields(load_shorts(deltas + 8), packings[width]), to + width);
#endif
    } else if (width <= 28) {
      pack_wide_block<2>(deltas, width, to);
    } else {
      pack_wide_block<1>(deltas, width, to);
    }
    to += block_size(width);
  }
  return to;
}

/// The differences of a chunk's integers, ready to be written.
struct Differences {
  Prefetcher ahead;
  std::int64_t first;
  Widths widths;
  alignas(64) std::int32_t deltas[mask_length];

  /// From a run of `count` integers, which it extends to a whole group.
  HWY_NOINLINE void take(IntegerBuffer& buffer, std::size_t count) {
    std::int32_t* integers = buffer.data();
    widths.blocks = divide_up(count, block_length);
    if (count != 0) {
      first = integers[-1] = integers[0];
      std::fill(integers + count, integers + divide_up(count, group_length) * group_length,
                integers[count - 1]);
    }
    std::int32_t* to = deltas;
    Prefetcher fetcher = ahead;
    const auto next = [&]() HWY_ATTR {
      fetcher.step();
      const IntTag d;
      Block block;
      for (Ints& vector : block.vectors) {
        vector = Sub(Load(d, integers), LoadU(d, integers - 1));
        Store(vector, d, to);
        integers += lanes;
        to += lanes;
      }
      return block;
    };
    find_widths(next, widths);
    ahead = fetcher;
  }

  /// From two chunks of widths up to 31, with their integers in the same places.
  HWY_NOINLINE void take_sum(const ChunkLayout& left, const ChunkLayout& right) {
    const IntTag d;
    const std::size_t count = left.integers;
    const std::size_t blocks = widths.blocks = left.widths.blocks;
    SumReader reader{BlockReader{left}, BlockReader{right}};
    for (std::int32_t* to = deltas; to != deltas + blocks * block_length;) {
      for (const Ints vector : reader.next().vectors) {
        Store(vector, d, std::exchange(to, to + lanes));
      }
    }
    std::fill(deltas + count, deltas + divide_up(count, group_length) * group_length, 0);
    // Only a forged chunk has a first difference.
    if (count != 0) {
      first = wrapping_add(wrapping_add(left.first, right.first), std::exchange(deltas[0], 0));
    }
    const std::int32_t* from = deltas;
    const auto next = [&]() HWY_ATTR {
      Block block;
      for (Ints& vector : block.vectors) vector = Load(d, std::exchange(from, from + lanes));
      return block;
    };
    find_widths(next, widths);
  }

  HWY_NOINLINE std::byte* write(std::byte* to) const {
    return widths.blocks == 0 ? to
                              : pack_blocks(deltas, widths, ahead, write_widths(first, widths, to));
  }
};

}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
