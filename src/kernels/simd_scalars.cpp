#include <utility>

#include "kernels/reference.hpp"
#include "kernels/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_scalars.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/vector_memory-inl.hpp"
#include "kernels/vector_ops-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::kernels::HWY_NAMESPACE {
namespace {

using FullVector = hn::ScalableTag<std::uint8_t>;
using ShortVector = hn::Full128<std::uint8_t>;

template <BuiltinOp op, class T, class D>
HWY_INLINE hn::Vec<D> result_at(D d, const std::byte* left, const std::byte* right,
                                std::size_t at) {
  return apply<op, T>(load_vector(d, left + at), load_vector(d, right + at));
}

/// Combines `size` bytes, one vector or more. The first and last vectors overlap the others, so
/// that those are aligned. They are computed first and stored last, as `out` may be an operand.
template <BuiltinOp op, class T>
HWY_INLINE void combine_full_vectors(const std::byte* left, const std::byte* right, std::byte* out,
                                     std::size_t size) {
  const FullVector d;
  constexpr std::size_t step = vector_size<FullVector>;
  const auto first = result_at<op, T>(d, left, right, 0);
  const auto last = result_at<op, T>(d, left, right, size - step);
  const std::size_t misalignment = reinterpret_cast<std::uintptr_t>(out) % step;
#pragma GCC unroll 4
  for (std::size_t at = step - misalignment / sizeof(T) * sizeof(T); at < size - step; at += step) {
    store_vector(result_at<op, T>(d, left, right, at), out + at);
  }
  store_vector(first, out);
  store_vector(last, out + size - step);
}

template <BuiltinOp op, class T>
HWY_NOINLINE void array_kernel(const std::byte* left, const std::byte* right, std::byte* out,
                               std::size_t count) {
  const std::size_t size = count * sizeof(T);
  if (size >= vector_size<FullVector>) {
    combine_full_vectors<op, T>(left, right, out, size);
    return;
  }
  constexpr std::size_t step = vector_size<ShortVector>;
  std::size_t at = 0;
  for (; at + step <= size; at += step) {
    store_vector(result_at<op, T>(ShortVector{}, left, right, at), out + at);
  }
  reference_kernel<op, T>(left + at, right + at, out + at, (size - at) / sizeof(T));
}

/// The first and last runs overlap the others, so that those are stored aligned.
void copy_kernel(const std::byte* from, std::byte* to, std::size_t size) {
  const FullVector d;
  constexpr std::size_t step = vector_size<FullVector>;
  constexpr std::size_t run = 4 * step;
  const auto copy_run = [&](std::size_t at) HWY_ATTR {
    const auto first = load_vector(d, from + at);
    const auto second = load_vector(d, from + at + step);
    const auto third = load_vector(d, from + at + 2 * step);
    const auto fourth = load_vector(d, from + at + 3 * step);
    store_vector(first, to + at);
    store_vector(second, to + at + step);
    store_vector(third, to + at + 2 * step);
    store_vector(fourth, to + at + 3 * step);
  };
  copy_run(0);
  const std::size_t start = run - reinterpret_cast<std::uintptr_t>(to) % run;
  for (std::size_t at = start; at < size - run; at += run) copy_run(at);
  copy_run(size - run);
}

template <class T>
using Bits = hwy::UnsignedFromSize<sizeof(T)>;

/// Lane by lane, which beats the gather instructions and never touches a hole.
template <class T, std::size_t... lanes>
HWY_INLINE auto load_lanes(Strided<const std::byte> from, std::index_sequence<lanes...> /*all*/) {
  auto vector = Zero(hn::Full128<Bits<T>>{});
  ((vector = InsertLane(vector, lanes, load<Bits<T>>(from.at(lanes)))), ...);
  return BitCast(ShortVector{}, vector);
}

template <class T, std::size_t... lanes>
HWY_INLINE void store_lanes(hn::Vec<ShortVector> bytes, Strided<std::byte> to,
                            std::index_sequence<lanes...> /*all*/) {
  const auto vector = BitCast(hn::Full128<Bits<T>>{}, bytes);
  (store(ExtractLane(vector, lanes), to.at(lanes)), ...);
}

template <BuiltinOp op, class T>
void strided_kernel(Strided<const std::byte> left, Strided<const std::byte> right,
                    Strided<std::byte> out, std::size_t count) {
  constexpr std::make_index_sequence<vector_size<ShortVector> / sizeof(T)> lanes;
  std::size_t done = 0;
  for (; done + lanes.size() <= count; done += lanes.size()) {
    const auto result = apply<op, T>(load_lanes<T>({left.at(done), left.stride}, lanes),
                                     load_lanes<T>({right.at(done), right.stride}, lanes));
    store_lanes<T>(result, {out.at(done), out.stride}, lanes);
  }
  for (; done < count; ++done)
    reference_kernel<op, T>(left.at(done), right.at(done), out.at(done), 1);
}

template <BuiltinOp op, std::size_t size>
void bitwise_kernel(const std::byte* left, const std::byte* right, std::byte* out,
                    std::size_t count) {
  array_kernel<op, std::uint8_t>(left, right, out, count * size);
}

template <BuiltinOp op, class T>
void add_strided(KernelSet& kernels, Scalar scalar) {
  if constexpr (op <= max) kernels.set(op, scalar, strided_kernel<op, T>);
}

template <class T, BuiltinOp... ops>
void add_ops(KernelSet& kernels, Scalar scalar) {
  (kernels.set(ops, {scalar}, array_kernel<ops, T>), ...);
  if constexpr (sizeof(T) == 4 || sizeof(T) == 8) (add_strided<ops, T>(kernels, scalar), ...);
}

template <std::size_t size>
void add_bitwise(KernelSet& kernels, Scalar scalar) {
  kernels.set(bit_and, {scalar}, bitwise_kernel<bit_and, size>);
  kernels.set(bit_or, {scalar}, bitwise_kernel<bit_or, size>);
  kernels.set(bit_xor, {scalar}, bitwise_kernel<bit_xor, size>);
}

/// Only min and max depend on the sign.
template <class... Integers>
void add_integers(KernelSet& kernels) {
  (add_ops<std::make_unsigned_t<Integers>, sum, prod, logical_and, logical_or, logical_xor>(
       kernels, element_of<Integers>.value),
   ...);
  (add_ops<Integers, min, max>(kernels, element_of<Integers>.value), ...);
  (add_bitwise<sizeof(Integers)>(kernels, element_of<Integers>.value), ...);
}

template <class... Floats>
void add_floats(KernelSet& kernels) {
  (add_ops<Floats, sum, prod, min, max>(kernels, element_of<Floats>.value), ...);
}

void add_scalars(KernelSet& kernels) {
  add_integers<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
               std::uint32_t, std::uint64_t>(kernels);
  add_floats<Float16, BFloat16, float, double>(kernels);
  add_ops<Complex<float>, sum, prod>(kernels, Scalar::complex64);
  add_ops<Complex<double>, sum, prod>(kernels, Scalar::complex128);
  add_ops<std::uint8_t, logical_and, logical_or, logical_xor>(kernels, Scalar::boolean);
  add_bitwise<1>(kernels, Scalar::byte);
  kernels.set(copy_kernel);
}

}  // namespace
}  // namespace allfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void allfold::kernels::add_simd_scalars(SimdTarget target, KernelSet& kernels) {
  ALLFOLD_FOR_TARGET(target, add_scalars)(kernels);
}
#endif
