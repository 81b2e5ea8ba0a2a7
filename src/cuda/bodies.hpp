#pragma once

#include <algorithm>

#include "core/scalar_table.hpp"
#include "cuda/pair_bodies.hpp"
#include "cuda/scalar_bodies.hpp"

namespace allfold::cuda {
namespace detail {

using memory::DeviceJob;

/// Calls `visit` with an unsigned integer of `size` bytes.
template <class Visit>
bool with_unsigned(std::size_t size, Visit visit) {
  switch (size) {
    case 1: return visit(std::uint8_t{});
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    case 8: return visit(std::uint64_t{});
    default: return false;
  }
}

template <class T, BuiltinOp... ops, class Run>
bool run_one_of(BuiltinOp op, Run& run) {
  return ((op == ops && run(Combine<ops, T>{})) || ...);
}

template <class Run>
bool run_combine(BuiltinOp op, Scalar scalar, Run& run) {
  switch (scalar) {
    case Scalar::float16: return run_one_of<Float16, sum, prod, min, max>(op, run);
    case Scalar::bfloat16: return run_one_of<BFloat16, sum, prod, min, max>(op, run);
    case Scalar::float32: return run_one_of<float, sum, prod, min, max>(op, run);
    case Scalar::float64: return run_one_of<double, sum, prod, min, max>(op, run);
    case Scalar::complex64: return run_one_of<kernels::Complex<float>, sum, prod>(op, run);
    case Scalar::complex128: return run_one_of<kernels::Complex<double>, sum, prod>(op, run);
    default: break;
  }
  const ScalarTraits& traits = traits_of(scalar);
  return with_unsigned(traits.size, [&]<class T>(T /*zero*/) {
    // Only min and max depend on the sign.
    if (traits.family == Family::signed_integer && (op == min || op == max))
      return run_one_of<std::make_signed_t<T>, min, max>(op, run);
    return run_one_of<T, sum, prod, min, max, logical_and, logical_or, logical_xor, bit_and, bit_or,
                      bit_xor>(op, run);
  });
}

constexpr Order order_of(Scalar scalar, bool prefers_higher) {
  const ScalarTraits& traits = traits_of(scalar);
  const bool has_sign =
      traits.family == Family::signed_integer || traits.family == Family::floating;
  const std::uint64_t sign = has_sign ? std::uint64_t{1} << (8 * traits.size - 1) : 0;
  switch (scalar) {
    case Scalar::float16: return {sign, 0x7c00, prefers_higher};
    case Scalar::bfloat16: return {sign, 0x7f80, prefers_higher};
    case Scalar::float32: return {sign, 0x7f800000, prefers_higher};
    case Scalar::float64: return {sign, 0x7ff0000000000000, prefers_higher};
    default: return {sign, 0, prefers_higher};
  }
}

template <class Run>
bool run_select(BuiltinOp op, Element pair, Run& run) {
  return with_unsigned(traits_of(pair.value).size, [&]<class Value>(Value /*zero*/) {
    return with_unsigned(traits_of(pair.index).size, [&]<class Index>(Index /*zero*/) {
      return run(SelectPairs<Value, Index>{order_of(pair.value, op == maxloc),
                                           order_of(pair.index, false)});
    });
  });
}

template <class Run>
bool run_move_pairs(const DeviceJob& job, Run& run) {
  const std::uint32_t value = traits_of(job.element.value).size;
  const std::uint32_t index = traits_of(job.element.index).size;
  const std::uint32_t width = std::max(value, index);
  return value != index && with_unsigned(std::min(value, index), [&]<class Word>(Word /*zero*/) {
           using Spacing = typename MovePairs<Word>::Spacing;
           const Spacing packed{value, value + index};
           const Spacing padded{width, 2 * width};
           return run(MovePairs<Word>{value, index, job.left_is_packed ? packed : padded,
                                      job.out_is_packed ? packed : padded});
         });
}

}  // namespace detail

/// Calls `run`, which must give true, with the job's body. Gives false if there is none.
template <class Run>
bool with_body(const memory::DeviceJob& job, Run run) {
  using enum memory::DeviceJob::Work;
  const bool is_half = job.element.value == Scalar::float16;
  switch (job.work) {
    case combine:
      return job.element.is_pair() ? detail::run_select(job.op, job.element, run)
                                   : detail::run_combine(job.op, job.element.value, run);
    case move_bytes: return run(MoveBytes{});
    case move_pairs: return detail::run_move_pairs(job, run);
    case widen: return is_half ? run(Convert<Float16, float>{}) : run(Convert<BFloat16, float>{});
    case narrow: return is_half ? run(Convert<float, Float16>{}) : run(Convert<float, BFloat16>{});
    case add_reproducibly: break;
  }
  return false;
}

inline constexpr unsigned threads_per_block = 256;

/// How many thread blocks each strip gets: one thread for each 16 bytes of the longest, up to
/// several waves of a large GPU. Beyond that, threads loop.
template <class Body>
unsigned blocks_per_strip(const memory::DeviceJob& job) {
  constexpr std::uint64_t most = 1 << 13;
  constexpr std::uint64_t per_thread = widest / Body::element_size;
  std::uint64_t threads = 1;
  for (std::uint32_t strip = 0; strip < job.strip_count; ++strip) {
    threads = std::max(threads, job.strips[strip].blocks *
                                    ((job.strips[strip].length + per_thread - 1) / per_thread));
  }
  return static_cast<unsigned>(std::min((threads - 1) / threads_per_block + 1, most));
}

}  // namespace allfold::cuda
