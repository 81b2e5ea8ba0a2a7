// Reads packed blocks into 32-bit lanes. Highway includes this once for each target.
#if defined(ALLFOLD_VECTOR_UNPACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ALLFOLD_VECTOR_UNPACK_INL
#undef ALLFOLD_VECTOR_UNPACK_INL
#else
#define ALLFOLD_VECTOR_UNPACK_INL
#endif

#include "codec/chunk_layout.hpp"
#include "codec/vector_masks-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::codec::HWY_NAMESPACE {

inline constexpr std::size_t block_vectors = block_length / lanes;
/// Integers stay below this, so that a difference of two sums of two fits a lane.
inline constexpr std::uint32_t lane_limit = 1U << 29;
/// A wider field may touch five bytes.
inline constexpr unsigned widest_shuffled = 25;

/// Bytes move only within 128 bits, so each 4 fields have a load of their own, except that 512-bit
/// vectors load a block at once and move its words.
inline constexpr std::size_t fields_per_load = lanes == block_length ? block_length : 4;

/// Brings each field of one width to the top of its lane, with a product: shifts would compete with
/// the shuffles for their ports.
struct alignas(64) Unpacking {
  std::int32_t words[block_length];
  std::uint8_t bytes[4 * block_length];
  std::uint32_t raise[block_length];
  int lower;
};

inline constexpr auto unpackings = [] {
  std::array<Unpacking, widest_shuffled + 1> table{};
  for (unsigned width = 0; width <= widest_shuffled; ++width) {
    Unpacking& row = table[width];
    row.lower = static_cast<int>((32 - width) % 32);
    for (std::size_t at = 0; at < block_length; ++at) {
      const std::size_t loaded = at / fields_per_load * fields_per_load * width / 8 * 8;
      const std::size_t word = (at / 4 * 4 * width - loaded) / 32;
      const std::size_t bit = at * width - loaded - 32 * word;
      row.words[at] = static_cast<std::int32_t>(word + at % 4);
      row.raise[at] = 1U << (32 - width - bit % 8) % 32;
      for (std::size_t byte = 0; byte < 4; ++byte) {
        const bool is_used = width != 0 && 8 * byte < bit % 8 + width;
        row.bytes[4 * at + byte] = static_cast<std::uint8_t>(is_used ? bit / 8 + byte : 0x80);
      }
    }
  }
  return table;
}();

HWY_NOINLINE inline void unpack_wide_block(const std::byte* block, unsigned width,
                                           std::int32_t* deltas) {
  for (unsigned at = 0; at < block_length; ++at) {
    const auto word = read_at<std::int64_t>(block + at * width / 8);
    deltas[at] = static_cast<std::int32_t>(word << (64 - width - at * width % 8) >> (64 - width));
  }
}

struct Block {
  Ints vectors[block_vectors];
};

/// A chunk's blocks of differences in order, for widths up to 32.
class BlockReader {
 public:
  explicit BlockReader(const ChunkLayout& layout)
      : width_{layout.widths.of}, from_{layout.blocks} {}

  HWY_INLINE Block next() {
    const IntTag d;
    const hn::RebindToUnsigned<IntTag> words;
    const hn::Repartition<std::uint8_t, IntTag> bytes;
    const unsigned width = *width_++;
    Block block;
    if (HWY_LIKELY(width <= widest_shuffled)) {
      const Unpacking& row = unpackings[width];
      for (std::size_t at = 0; at < block_length; at += lanes) {
        const Ints fields = load_fields(row, width, at);
        const auto moved =
            TableLookupBytesOr0(BitCast(bytes, fields), Load(bytes, row.bytes + 4 * at));
        const auto raised = Mul(BitCast(words, moved), Load(words, row.raise + at));
        block.vectors[at / lanes] = ShiftRightSame(BitCast(d, raised), row.lower);
      }
    } else {
      std::int32_t deltas[block_length];
      unpack_wide_block(from_, width, deltas);
      for (std::size_t at = 0; at < block_length; at += lanes) {
        block.vectors[at / lanes] = LoadU(d, deltas + at);
      }
    }
    from_ += block_size(width);
    return block;
  }

 private:
  HWY_INLINE Ints load_fields([[maybe_unused]] const Unpacking& row, std::size_t width,
                              std::size_t at) const {
    const IntTag d;
    const std::byte* from = from_ + at * width / 8;
#if HWY_TARGET == HWY_AVX3
    return TableLookupLanes(load_vector(d, from), SetTableIndices(d, row.words));
#elif HWY_TARGET == HWY_AVX2
    const hn::Half<IntTag> half;
    return Combine(d, load_vector(half, from + width / 2), load_vector(half, from));
#else
    return load_vector(d, from);
#endif
  }

  const std::uint8_t* width_;
  const std::byte* from_;
};

/// The differences of the sum of two chunks whose integers are in the same places.
struct SumReader {
  BlockReader left;
  BlockReader right;

  HWY_INLINE Block next() {
    Block block = left.next();
    const Block other = right.next();
    for (std::size_t at = 0; at < block_vectors; ++at) {
      block.vectors[at] = Add(block.vectors[at], other.vectors[at]);
    }
    return block;
  }
};

/// Turns vectors of differences, in order, into integers.
class RunningSum {
 public:
  HWY_INLINE explicit RunningSum(std::int32_t first) : carry_{Set(IntTag{}, first)} {}

  HWY_INLINE Ints next(Ints sums) {
    const IntTag d;
    sums = Add(sums, hn::ShiftLeftLanes<1>(d, sums));
    sums = Add(sums, hn::ShiftLeftLanes<2>(d, sums));
#if HWY_TARGET == HWY_AVX2
    // Each half has a carry of its own, which gains the totals of the two halves before it.
    const Ints totals = hn::Broadcast<3>(sums);
    carry_ = Add(carry_, Add(totals_, ConcatLowerUpper(d, totals, totals_)));
    totals_ = totals;
    return Add(sums, carry_);
#else
    if constexpr (lanes > 4) sums = carry_into_upper_halves(carry_into_upper_halves(sums, 4), 8);
    const Ints integers = Add(sums, carry_);
    carry_ = Add(carry_, TableLookupLanes(sums, IndicesFromVec(d, Set(d, lanes - 1))));
    return integers;
#endif
  }

 private:
  /// Each lane in the upper half of a group of `2 * half` gains the last lane of the lower half.
  static HWY_INLINE Ints carry_into_upper_halves(Ints sums, int half) {
    const IntTag d;
    const Ints lane = Iota(d, 0);
    const Ints source = Or(And(lane, Set(d, -2 * half)), Set(d, half - 1));
    const Ints carried = TableLookupLanes(sums, IndicesFromVec(d, source));
    return IfThenElse(TestBit(lane, Set(d, half)), Add(sums, carried), sums);
  }

  Ints carry_;
#if HWY_TARGET == HWY_AVX2
  Ints totals_{_mm256_setzero_si256()};
#endif
};

/// Calls `take(index, integers)` for each vector, modulo 2^32.
template <class Reader, class Take>
HWY_INLINE void read_integers(Reader reader, std::size_t blocks, std::int64_t first, Take take) {
  RunningSum sum{static_cast<std::int32_t>(first)};
  for (std::size_t index = 0; index < blocks * block_length;) {
    for (const Ints deltas : reader.next().vectors) {
      take(index, sum.next(deltas));
      index += lanes;
    }
  }
}

inline bool starts_in_a_lane(const ChunkLayout& layout) {
  return layout.first >= -std::int64_t{lane_limit} && layout.first <= lane_limit;
}

/// A limit on a chunk's magnitudes from its widths alone, or `lane_limit` if that is less.
HWY_NOINLINE inline std::uint32_t reach_of_widths(const ChunkLayout& layout) {
  if (layout.widths.top > 20 || !starts_in_a_lane(layout)) return lane_limit;
  std::uint32_t climb = 0;
  for (std::size_t block = 0; block < layout.widths.blocks; ++block) {
    climb += std::uint32_t{block_length / 2} << layout.widths.of[block];
  }
  return std::min(lane_limit, climb + static_cast<std::uint32_t>(std::abs(layout.first)));
}

/// Gives a limit on the magnitudes of the integers, which are right if it is below `lane_limit`:
/// with differences of up to 31 bits, an integer passes that before any wraps.
HWY_NOINLINE inline std::uint32_t unpack_integers(const ChunkLayout& layout, std::int32_t* to) {
  if (layout.widths.top > 31 || !starts_in_a_lane(layout)) return lane_limit;
  const IntTag d;
  const hn::RebindToUnsigned<IntTag> magnitudes;
  auto reach = Zero(magnitudes);
  const auto keep = [&](std::size_t index, Ints integers) HWY_ATTR {
    reach = Max(reach, BitCast(magnitudes, Abs(integers)));
    Store(integers, d, to + index);
  };
  read_integers(BlockReader{layout}, layout.widths.blocks, layout.first, keep);
  return GetLane(MaxOfLanes(magnitudes, reach));
}

}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
