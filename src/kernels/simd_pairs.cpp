// minloc and maxloc for any two members of up to 8 bytes. A pair is two lanes of one width, and
// constants turn each lane into an integer rank, so one loop for each width serves all pairs.

#include <utility>

#include "core/element.hpp"
#include "kernels/move.hpp"
#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_pairs.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/vector_memory-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::kernels::HWY_NAMESPACE {
namespace {

/// How to rank a member that fills the top of a word. A narrower lane takes the top of each field.
struct Ranking {
  std::int64_t float_mask;  ///< All ones if the member has a sign and a magnitude.
  std::int64_t largest;     ///< Any greater magnitude is a NaN.
  std::int64_t flip;
  std::int64_t used;  ///< The member's own bits.
};

Ranking ranking_of(Scalar scalar, BuiltinOp op) {
  const ScalarTraits& traits = traits_of(scalar);
  std::int64_t largest = INT64_MAX;
  if (scalar == Scalar::float16) largest = std::int64_t{0x7c00} << 48;
  if (scalar == Scalar::bfloat16 || scalar == Scalar::float32) largest = std::int64_t{0x7f80} << 48;
  if (scalar == Scalar::float64) largest = std::int64_t{0x7ff0} << 48;
  const bool is_float = traits.family == Family::floating;
  const bool is_signed = is_float || traits.family == Family::signed_integer;
  return {is_float ? -1 : 0, largest, (is_signed ? 0 : INT64_MIN) ^ (op == maxloc ? -1 : 0),
          std::int64_t{-1} << (64 - 8 * traits.size)};
}

template <class Lane>
class Judge {
  using D = hn::ScalableTag<Lane>;
  using V = hn::Vec<D>;
  static constexpr int width = sizeof(Lane);

 public:
  HWY_INLINE Judge(BuiltinOp op, Element pair) {
    const Ranking value = ranking_of(pair.value, op);
    const Ranking index = ranking_of(pair.index, minloc);
    float_mask_ = alternate(value.float_mask, index.float_mask);
    largest_ = alternate(value.largest, index.largest);
    flip_ = alternate(value.flip, index.flip);
    used_ = alternate(value.used, index.used);
    const hn::Repartition<std::uint8_t, D> bytes;
    const auto position = And(Iota(bytes, 0), Set(bytes, 15));
    const auto slack = alternate((width - traits_of(pair.value).size) * 0x0101010101010101,
                                 (width - traits_of(pair.index).size) * 0x0101010101010101);
    to_top_ = BitCast(D{}, SaturatedSub(position, BitCast(bytes, slack)));
    from_value_ = BitCast(D{}, AndNot(Set(bytes, width), position));
    from_index_ = BitCast(D{}, Or(Set(bytes, width), position));
  }

  /// Writes the winners of one vector, padding included.
  HWY_INLINE void select(const std::byte* left, const std::byte* right, std::byte* to) const {
    const D d;
    const V a = load_vector(d, left);
    const V b = load_vector(d, right);
    const V left_rank = rank(a);
    const V right_rank = rank(b);
    const V is_lower = VecFromMask(d, Lt(left_rank, right_rank));
    const V is_equal = VecFromMask(d, Eq(left_rank, right_rank));
    const V wins = Or(is_lower, And(is_equal, TableLookupBytes(is_lower, from_index_)));
    store_vector(IfThenElse(MaskFromVec(TableLookupBytes(wins, from_value_)), a, b), to);
  }

 private:
  static HWY_INLINE V alternate(std::int64_t value, std::int64_t index) {
    return OddEven(Set(D{}, static_cast<Lane>(index >> (64 - 8 * width))),
                   Set(D{}, static_cast<Lane>(value >> (64 - 8 * width))));
  }

  /// The lower rank wins. Both zeros get one rank, and all NaNs the lowest.
  [[nodiscard]] HWY_INLINE V rank(V pairs) const {
    const D d;
    const V magnitude_bits = Set(d, hwy::LimitsMax<Lane>());
    const V bits = And(TableLookupBytes(pairs, to_top_), used_);
    const V negate = IfThenElseZero(Lt(bits, Zero(d)), float_mask_);
    const V ordered = Sub(Xor(bits, And(negate, magnitude_bits)), negate);
    return IfThenElse(Gt(And(bits, magnitude_bits), largest_), Set(d, hwy::LimitsMin<Lane>()),
                      Xor(ordered, flip_));
  }

  V float_mask_, largest_, flip_, used_;
  V to_top_, from_value_, from_index_;  // Byte shuffles.
};

/// Winners collect in a stage, from which only their members are copied out.
template <class Lane>
HWY_NOINLINE void select_pairs(const std::byte* left, const std::byte* right, std::byte* out,
                               std::size_t count, BuiltinOp op, Element pair) {
  constexpr std::size_t step = vector_size<hn::ScalableTag<Lane>>;
  constexpr std::size_t extent = 2 * sizeof(Lane);
  const Judge<Lane> judge{op, pair};
  const std::size_t trailing_padding = sizeof(Lane) - traits_of(pair.index).size;
  alignas(step) std::array<std::byte, 1024> stage;
  for (std::size_t start = 0; start < count * extent; start += stage.size()) {
    const std::size_t size = std::min(stage.size(), count * extent - start);
    const std::size_t readable = std::min(size, count * extent - trailing_padding - start);
    std::size_t at = 0;
    for (; at + step <= readable; at += step) {
      judge.select(left + start + at, right + start + at, stage.data() + at);
    }
    if (at < readable) {
      std::array<std::byte, 2 * step> ends{};
      std::memcpy(ends.data(), left + start + at, readable - at);
      std::memcpy(ends.data() + step, right + start + at, readable - at);
      judge.select(ends.data(), ends.data() + step, stage.data() + at);
    }
    move_blocks({pair, 1, size / extent}, {{stage.data(), 0}}, {{out + start, 0}});
  }
}

template <BuiltinOp op, Scalar value, Scalar index>
void pair_kernel(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count) {
  constexpr auto width = index_offset({value, index}).value();
  select_pairs<hwy::SignedFromSize<width>>(left, right, out, count, op, {value, index});
}

constexpr Scalar ranked_as(Scalar scalar) {
  return scalar == Scalar::boolean ? Scalar::uint8 : scalar;
}

template <Scalar value, Scalar... indices>
void add_pairs_with(KernelSet& kernels) {
  (kernels.set(minloc, {value, indices}, pair_kernel<minloc, ranked_as(value), ranked_as(indices)>),
   ...);
  (kernels.set(maxloc, {value, indices}, pair_kernel<maxloc, ranked_as(value), ranked_as(indices)>),
   ...);
}

template <Scalar... scalars>
void add_pairs_of(KernelSet& kernels) {
  (add_pairs_with<scalars, scalars...>(kernels), ...);
}

void add_pairs(KernelSet& kernels) {
  using enum Scalar;
  add_pairs_of<int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16, float32,
               float64, boolean>(kernels);
}

}  // namespace
}  // namespace allfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void allfold::kernels::add_simd_pairs(SimdTarget target, KernelSet& kernels) {
  ALLFOLD_FOR_TARGET(target, add_pairs)(kernels);
}
#endif
