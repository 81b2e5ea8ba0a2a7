// Loads and stores at any alignment. Highway includes this once for each target.
#if defined(ALLFOLD_VECTOR_MEMORY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ALLFOLD_VECTOR_MEMORY_INL
#undef ALLFOLD_VECTOR_MEMORY_INL
#else
#define ALLFOLD_VECTOR_MEMORY_INL
#endif

#include <hwy/highway.h>

#include "kernels/simd.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
inline constexpr std::size_t vector_size = hn::MaxLanes(D{}) * sizeof(hn::TFromD<D>);

template <class D>
HWY_INLINE hn::Vec<D> load_vector(D d, const std::byte* from) {
  const hn::Repartition<std::uint8_t, D> bytes;
  return BitCast(d, LoadU(bytes, reinterpret_cast<const std::uint8_t*>(from)));
}

template <class V>
HWY_INLINE void store_vector(V vector, std::byte* to) {
  const hn::Repartition<std::uint8_t, hn::DFromV<V>> bytes;
  StoreU(BitCast(bytes, vector), bytes, reinterpret_cast<std::uint8_t*>(to));
}

}  // namespace allfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
