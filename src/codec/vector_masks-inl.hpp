// Moves integers between their places and a gapless run. Highway includes this once for each
// target.
#if defined(ALLFOLD_VECTOR_MASKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ALLFOLD_VECTOR_MASKS_INL
#undef ALLFOLD_VECTOR_MASKS_INL
#else
#define ALLFOLD_VECTOR_MASKS_INL
#endif

#include "codec/mask.hpp"
#include "kernels/vector_memory-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::codec::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using kernels::HWY_NAMESPACE::load_vector;
using kernels::HWY_NAMESPACE::store_vector;

using IntTag = hn::ScalableTag<std::int32_t>;
using Ints = hn::Vec<IntTag>;
inline constexpr std::size_t lanes = hn::MaxLanes(IntTag{});

template <class D>
HWY_INLINE std::uint64_t bits_of_lanes(D d, hn::Mask<D> mask) {
  std::uint8_t bytes[8] = {};
  StoreMaskBits(d, mask, bytes);
  return std::bit_cast<std::uint64_t>(bytes);
}

template <class D>
HWY_INLINE hn::Mask<D> lanes_of_bits(D d, std::uint64_t bits) {
  return LoadMaskBits(d, reinterpret_cast<const std::uint8_t*>(&bits));
}

#if HWY_TARGET == HWY_AVX3
// Highway 1.0 has no Expand, and its CompressStore uses an instruction that is very slow on Zen 4.
HWY_INLINE Ints gather_lanes(Ints values, std::uint64_t bits) {
  return {_mm512_mask_compress_epi32(values.raw, static_cast<__mmask16>(bits), values.raw)};
}

HWY_INLINE Ints spread_lanes(Ints values, std::uint64_t bits) {
  return {_mm512_mask_expand_epi32(values.raw, static_cast<__mmask16>(bits), values.raw)};
}
#else
struct LaneOrders {
  std::uint8_t gather[1 << lanes][lanes];
  std::uint8_t spread[1 << lanes][lanes];
};

inline constexpr LaneOrders lane_orders = [] {
  LaneOrders orders{};
  for (unsigned bits = 0; bits < 1 << lanes; ++bits) {
    for (std::uint8_t lane = 0, rank = 0; lane < lanes; ++lane) {
      if ((bits >> lane & 1) == 0) continue;
      orders.gather[bits][rank] = lane;
      orders.spread[bits][lane] = rank++;
    }
  }
  return orders;
}();

HWY_INLINE Ints reorder(Ints values, const std::uint8_t* order) {
  const IntTag d;
  const Ints indices = PromoteTo(d, LoadU(hn::Rebind<std::uint8_t, IntTag>{}, order));
  return TableLookupLanes(values, IndicesFromVec(d, indices));
}

HWY_INLINE Ints gather_lanes(Ints values, std::uint64_t bits) {
  return reorder(values, lane_orders.gather[bits]);
}

HWY_INLINE Ints spread_lanes(Ints values, std::uint64_t bits) {
  return reorder(values, lane_orders.spread[bits]);
}
#endif

/// Closes the gaps between the places in `kept`.
HWY_NOINLINE inline void gather_integers(const Mask& kept, std::size_t words,
                                         std::int32_t* integers) {
  const IntTag d;
  std::int32_t* to = integers;
  for (std::size_t word = 0; word < words; ++word, integers += 64) {
    const std::uint64_t all = kept.words[word];
    if (all == 0) continue;
    for (std::size_t at = 0; at < 64; at += lanes) {
      const std::uint64_t bits = all >> at & low_bits(lanes);
      StoreU(gather_lanes(Load(d, integers + at), bits), d, to);
      to += std::popcount(bits);
    }
  }
}

/// Moves a run of `count` integers to the places in `kept`. Other places get any of them, or what
/// lies in the vector after the run.
HWY_NOINLINE inline void spread_integers(const Mask& kept, std::size_t words, std::size_t count,
                                         std::int32_t* integers) {
  const IntTag d;
  const std::int32_t* from = integers + count;
  for (std::size_t word = words; word-- > 0;) {
    const std::uint64_t all = kept.words[word];
    for (std::size_t at = 64; at != 0;) {
      at -= lanes;
      const std::uint64_t bits = all >> at & low_bits(lanes);
      from -= std::popcount(bits);
      Store(spread_lanes(LoadU(d, from), bits), d, integers + 64 * word + at);
    }
  }
}

}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
