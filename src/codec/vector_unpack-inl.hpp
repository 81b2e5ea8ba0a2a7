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

/// Brings each field of one width to the top of its lane. Bytes move only within 128 bits, so whole
/// words move first.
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
      const std::size_t loaded = at / lanes * lanes * width / 8 * 8;
      const std::size_t word = (at / 4 * 4 * width - loaded) / 32;
      const std::size_t bit = at * width - loaded - 32 * word;
      row.words[at] = static_cast<std::int32_t>(word + at % 4);
      row.raise[at] = static_cast<std::uint32_t>((32 - width - bit % 8) % 32);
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
        Ints fields = load_vector(d, from_ + at * width / 8);
        if (lanes > 4) fields = TableLookupLanes(fields, SetTableIndices(d, row.words + at));
        const auto moved =
            TableLookupBytesOr0(BitCast(bytes, fields), Load(bytes, row.bytes + 4 * at));
        const auto raised = Shl(BitCast(words, moved), Load(words, row.raise + at));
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

/// Each lane in the upper half of a group of `2 * half` gains the last lane of the lower half.
template <int half>
HWY_INLINE Ints carry_into_upper_halves(Ints sums) {
  const IntTag d;
  const Ints lane = Iota(d, 0);
  const Ints source = Or(And(lane, Set(d, -2 * half)), Set(d, half - 1));
  const Ints carried = TableLookupLanes(sums, IndicesFromVec(d, source));
  return Add(sums, IfThenElseZero(TestBit(lane, Set(d, half)), carried));
}

HWY_INLINE Ints prefix_sums(Ints sums) {
  const IntTag d;
  const hn::Repartition<std::uint64_t, IntTag> pairs;
  sums = Add(sums, BitCast(d, hn::ShiftLeft<32>(BitCast(pairs, sums))));
  sums = Add(sums, IfThenElseZero(TestBit(Iota(d, 0), Set(d, 2)), hn::Broadcast<1>(sums)));
  if constexpr (lanes > 4) sums = carry_into_upper_halves<4>(sums);
  if constexpr (lanes > 8) sums = carry_into_upper_halves<8>(sums);
  return sums;
}

/// Calls `take(index, integers)` for each vector, and gives the greatest magnitude. With
/// differences of up to 31 bits, no integer has wrapped if that is below `lane_limit`.
template <class Reader, class Take>
HWY_INLINE std::uint32_t read_integers(Reader reader, std::size_t blocks, std::int64_t first,
                                       Take take) {
  if (first <= -std::int64_t{lane_limit} || first >= lane_limit) return lane_limit;
  const IntTag d;
  const hn::RebindToUnsigned<IntTag> magnitudes;
  const auto last_lane = IndicesFromVec(d, Set(d, lanes - 1));
  Ints carry = Set(d, static_cast<std::int32_t>(first));
  auto reach = Zero(magnitudes);
  for (std::size_t index = 0; index < blocks * block_length;) {
    for (const Ints deltas : reader.next().vectors) {
      const Ints sums = prefix_sums(deltas);
      const Ints integers = Add(sums, carry);
      carry = Add(carry, TableLookupLanes(sums, last_lane));
      reach = Max(reach, BitCast(magnitudes, Abs(integers)));
      take(index, integers);
      index += lanes;
    }
  }
  return GetLane(MaxOfLanes(magnitudes, reach));
}

}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
