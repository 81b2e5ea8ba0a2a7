// Turns values into integers and back. Highway includes this once for each target.
#if defined(ALLFOLD_VECTOR_VALUES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ALLFOLD_VECTOR_VALUES_INL
#undef ALLFOLD_VECTOR_VALUES_INL
#else
#define ALLFOLD_VECTOR_VALUES_INL
#endif

#include "codec/quantiser.hpp"
#include "codec/vector_unpack-inl.hpp"
#include "kernels/vector_ops-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::codec::HWY_NAMESPACE {

/// A lane holds a value as its arithmetic type, or as bits in an integer of that size.
template <class T>
struct ValueLanes {
  using Real = RealOf<T>;
  using Reals = hn::ScalableTag<Real>;
  using Words = hn::RebindToUnsigned<Reals>;
  using Integers = hn::Rebind<std::int32_t, Reals>;
  using Shorts = hn::Rebind<std::uint16_t, Reals>;
  static constexpr std::size_t count = hn::MaxLanes(Reals{});

  static HWY_INLINE auto all(std::uint64_t bits) {
    return Set(Words{}, static_cast<hn::TFromD<Words>>(bits));
  }

  static HWY_INLINE auto load(const std::byte* values, std::size_t index) {
    if constexpr (Float16Bit<T>) {
      return PromoteTo(Words{}, load_vector(Shorts{}, values + index * sizeof(T)));
    } else {
      return load_vector(Words{}, values + index * sizeof(T));
    }
  }

  static HWY_INLINE void store(hn::Vec<Words> bits, std::byte* values, std::size_t index) {
    if constexpr (Float16Bit<T>) {
      store_vector(DemoteTo(Shorts{}, BitCast(Integers{}, bits)), values + index * sizeof(T));
    } else {
      store_vector(bits, values + index * sizeof(T));
    }
  }

  static HWY_INLINE auto widen(hn::Vec<Words> bits) {
    if constexpr (Float16Bit<T>) {
      return kernels::HWY_NAMESPACE::widen_upper<T>(hn::ShiftLeft<16>(bits));
    } else {
      return BitCast(Reals{}, bits);
    }
  }

  static HWY_INLINE auto round(hn::Vec<Reals> reals) {
    if constexpr (Float16Bit<T>) {
      return kernels::HWY_NAMESPACE::round_to_lower<T>(reals);
    } else {
      return BitCast(Words{}, reals);
    }
  }
};

/// Quantises the near values and marks the others. Gives a limit on the integers' magnitudes.
template <class T>
HWY_NOINLINE std::uint32_t quantise_near(const Quantiser& quantiser, const std::byte* values,
                                         std::size_t words, std::int32_t* integers, Mask& others) {
  using V = ValueLanes<T>;
  const typename V::Reals d;
  const typename V::Integers ints;
  const auto near = Set(d, static_cast<V::Real>(quantiser.near));
  const auto inverse = Set(d, static_cast<V::Real>(quantiser.inverse));
  auto reach = Set(d, 0x1p14F);
  for (std::size_t word = 0; word < words; ++word) {
    std::uint64_t nears = 0;
    for (std::size_t at = 0; at < 64; at += V::count) {
      const auto real = V::widen(V::load(values, 64 * word + at));
      const auto is_near = Le(Abs(real), near);
      const auto steps = Mul(real, inverse);
      nears |= bits_of_lanes(d, is_near) << at;
      if constexpr (std::same_as<T, double>) {
        const auto whole = Round(IfThenElseZero(is_near, steps));
        reach = Max(reach, Abs(whole));
        Store(DemoteTo(ints, whole), ints, integers + 64 * word + at);
      } else {
        // Floats near this one are 1 apart, so the addition rounds.
        const auto offset = Set(d, 0x1.8p23F);
        const auto whole = Sub(BitCast(ints, Add(steps, offset)), BitCast(ints, offset));
        Store(whole, ints, integers + 64 * word + at);
      }
    }
    others.words[word] = ~nears;
  }
  return static_cast<std::uint32_t>(std::min<double>(GetLane(MaxOfLanes(d, reach)), lane_limit));
}

/// Quantises those float32 `exceptions` that it can, and unmarks them. Gives their greatest
/// magnitude.
HWY_NOINLINE inline std::uint32_t quantise_far(const Quantiser& quantiser, const std::byte* values,
                                               std::size_t words, std::int32_t* integers,
                                               Mask& exceptions) {
  const hn::ScalableTag<double> wide;
  const hn::Rebind<float, decltype(wide)> d;
  const hn::Rebind<std::int32_t, decltype(wide)> ints;
  const auto largest = static_cast<float>(quantiser.largest);
  const auto tolerance = Set(d, static_cast<float>(quantiser.tolerance));
  const auto inverse = Set(wide, quantiser.wide_inverse);
  const auto step = Set(wide, quantiser.step);
  auto reach = Zero(ints);
  for (std::size_t word = 0; word < words; ++word, values += 64 * sizeof(float), integers += 64) {
    if (exceptions.words[word] == 0) continue;
    std::uint64_t candidates = 0;
    for (std::size_t at = 0; at < 64; at += lanes) {
      const hn::RebindToFloat<IntTag> full;
      const auto real = load_vector(full, values + at * sizeof(float));
      candidates |= bits_of_lanes(full, Le(Abs(real), Set(full, largest))) << at;
    }
    candidates &= exceptions.words[word];
    if (candidates == 0) continue;
    std::uint64_t taken = 0;
    for (std::size_t at = 0; at < 64; at += Lanes(d)) {
      const auto real = load_vector(d, values + at * sizeof(float));
      const auto whole = Round(Mul(PromoteTo(wide, real), inverse));
      const auto error = Abs(Sub(DemoteTo(d, Mul(whole, step)), real));
      const auto is_taken = And(Le(error, tolerance), lanes_of_bits(d, candidates >> at));
      const auto integer = IfThenElseZero(RebindMask(ints, is_taken), DemoteTo(ints, whole));
      reach = Max(reach, Abs(integer));
      Store(IfThenElse(RebindMask(ints, is_taken), integer, Load(ints, integers + at)), ints,
            integers + at);
      taken |= bits_of_lanes(d, is_taken) << at;
    }
    exceptions.words[word] &= ~taken;
  }
  return GetLane(MaxOfLanes(ints, reach));
}

/// Up to here an integer is exact as a float, so a float product rounds as the reference does.
inline constexpr std::uint32_t float_reach = 1U << 24;

template <class T>
HWY_INLINE auto multiply_by_step(const std::int32_t* integers, double step, bool is_small) {
  using V = ValueLanes<T>;
  const typename V::Reals d;
  const hn::ScalableTag<double> wide;
  const hn::Rebind<std::int32_t, decltype(wide)> ints;
  const auto product = [&](const std::int32_t* from) HWY_ATTR {
    return Mul(PromoteTo(wide, Load(ints, from)), Set(wide, step));
  };
  if constexpr (std::same_as<T, double>) {
    return product(integers);
  } else if (is_small) {
    return Mul(ConvertTo(d, Load(IntTag{}, integers)), Set(d, static_cast<float>(step)));
  } else {
    const hn::Half<decltype(d)> half;
    return Combine(d, DemoteTo(half, product(integers + lanes / 2)),
                   DemoteTo(half, product(integers)));
  }
}

/// Decodes integers of magnitudes up to `reach`, with the value `bits` at the places in `mask`.
template <class T>
HWY_NOINLINE void dequantise_all(const std::int32_t* integers, double step, std::uint32_t reach,
                                 const Mask& mask, std::uint64_t bits, std::size_t words,
                                 std::byte* values) {
  using V = ValueLanes<T>;
  for (std::size_t word = 0; word < words; ++word) {
    const std::uint64_t places = mask.words[word];
    for (std::size_t at = 0; at < 64; at += V::count) {
      const std::size_t index = 64 * word + at;
      const auto real = multiply_by_step<T>(integers + index, step, reach <= float_reach);
      const auto is_masked = lanes_of_bits(typename V::Words{}, places >> at);
      V::store(IfThenElse(is_masked, V::all(bits), V::round(real)), values, index);
    }
  }
}

}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
