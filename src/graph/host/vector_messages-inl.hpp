// A message and its derivatives on vectors. Highway includes this once for each target.
#if defined(ALLFOLD_VECTOR_MESSAGES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ALLFOLD_VECTOR_MESSAGES_INL
#undef ALLFOLD_VECTOR_MESSAGES_INL
#else
#define ALLFOLD_VECTOR_MESSAGES_INL
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "graph/host/tile_kernels.hpp"
#include "kernels/vector_memory-inl.hpp"
#include "kernels/vector_ops-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::graph::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace vectors = kernels::HWY_NAMESPACE;

/// A vector from each half of a tile, which for a rotation are real and imaginary parts.
template <class Number, std::size_t tile>
struct Pair {
  using Real = Number;
  static constexpr std::size_t tile_bytes = tile;
  static constexpr bool is_single = tile == sizeof(Real);  ///< Then `high` is 0, and is not stored.
  static constexpr std::size_t half_tile = is_single ? tile : tile / 2;
  using Tag = hn::CappedTag<Real, half_tile / sizeof(Real)>;
  static constexpr std::size_t vector_bytes = vectors::vector_size<Tag>;
  using Vector = hn::Vec<Tag>;

  Vector low, high;

  static HWY_INLINE Pair all(Real value) { return {Set(Tag{}, value), Set(Tag{}, value)}; }
  static HWY_INLINE Pair load(const std::byte* from) {
    if constexpr (is_single) return {vectors::load_vector(Tag{}, from), Zero(Tag{})};
    return {vectors::load_vector(Tag{}, from), vectors::load_vector(Tag{}, from + half_tile)};
  }

  HWY_INLINE void store(std::byte* to, bool streams = false) const {
    if constexpr (is_single) {
      vectors::store_vector(low, to);
    } else if (tile >= 64 && streams) {
      Stream(low, Tag{}, reinterpret_cast<Real*>(to));
      Stream(high, Tag{}, reinterpret_cast<Real*>(to + half_tile));
    } else {
      vectors::store_vector(low, to);
      vectors::store_vector(high, to + half_tile);
    }
  }

  HWY_INLINE Pair operator+(Pair other) const {
    return {Add(low, other.low), Add(high, other.high)};
  }
  HWY_INLINE Pair operator*(Pair other) const {
    return {hn::Mul(low, other.low), hn::Mul(high, other.high)};
  }
  HWY_INLINE Pair operator/(Pair other) const {
    return {Div(low, other.low), Div(high, other.high)};
  }
};

/// `Mul`, and the message without a relation. Sums are compiled for each, and the other aggregates,
/// whose arithmetic hides a branch, for `any`.
enum class Form : std::uint8_t { mul, add, rotate, copy, any };

template <Form compiled>
HWY_INLINE Form form_of(const Task& task) {
  if (compiled != Form::any) return compiled;
  return task.relation == nullptr ? Form::copy : static_cast<Form>(task.mul);
}

template <class P>
HWY_INLINE P relation_at(Form form, const std::byte* address) {
  return form == Form::copy ? P::all(1) : P::load(address);
}

template <class P>
HWY_INLINE P product(Form form, P r, P x) {
  if (form == Form::copy) return x;
  if (form == Form::mul) return r * x;
  if (form == Form::add) return r + x;
  return {Sub(hn::Mul(x.low, r.low), hn::Mul(x.high, r.high)),
          Add(hn::Mul(x.low, r.high), hn::Mul(x.high, r.low))};
}

/// The gradient of one factor, from that of the product and the other factor.
template <class P>
HWY_INLINE P factor_gradient(Form form, P gradient, P other) {
  if (form == Form::mul) return gradient * other;
  if (form != Form::rotate) return gradient;
  return {Add(hn::Mul(gradient.low, other.low), hn::Mul(gradient.high, other.high)),
          Sub(hn::Mul(gradient.high, other.low), hn::Mul(gradient.low, other.high))};
}

/// Keeps `best` if it is NaN or better, so that a NaN message stays.
template <bool is_max, class V>
HWY_INLINE V better_lanes(V best, V message) {
#if HWY_ARCH_X86
  const V chosen = is_max ? Max(best, message) : Min(best, message);
#else
  const V chosen = IfThenElse(is_max ? Gt(best, message) : Lt(best, message), best, message);
#endif
  return IfThenElse(Eq(best, best), chosen, best);
}

template <bool is_max, class P>
HWY_INLINE P better(P best, P message) {
  return {better_lanes<is_max>(best.low, message.low),
          better_lanes<is_max>(best.high, message.high)};
}

template <class T, class V>
HWY_INLINE V round_lanes(V value) {
  return vectors::widen_upper<T>(hn::ShiftLeft<16>(vectors::round_to_lower<T>(value)));
}

/// The message as an element of the output would hold it.
template <class P>
HWY_INLINE P rounded(P message, Scalar type) {
  if constexpr (std::is_same_v<typename P::Real, float>) {
    if (HWY_LIKELY(type == Scalar::float32)) return message;
    if (type == Scalar::bfloat16) {
      return {round_lanes<BFloat16>(message.low), round_lanes<BFloat16>(message.high)};
    }
    return {round_lanes<Float16>(message.low), round_lanes<Float16>(message.high)};
  }
  return message;
}

template <class P>
HWY_INLINE P where_equal(P left, P right, P value) {
  return {IfThenElseZero(Eq(left.low, right.low), value.low),
          IfThenElseZero(Eq(left.high, right.high), value.high)};
}

/// A `term` that has `factor` in it, but 0 where that is 0, even if the rest is infinite.
template <class P>
HWY_INLINE P unless_zero(P factor, P term) {
  const auto zero = Zero(typename P::Tag{});
  return {IfThenZeroElse(Eq(factor.low, zero), term.low),
          IfThenZeroElse(Eq(factor.high, zero), term.high)};
}

/// Short rows end in mispredicted branches, which keep the CPU from running ahead by itself.
template <std::size_t tile_bytes>
HWY_INLINE void prefetch_tile(const std::byte* tile) {
  for (std::size_t line = 0; line < tile_bytes; line += 64) __builtin_prefetch(tile + line);
}

}  // namespace allfold::graph::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
