#pragma once

#include "allfold/options.hpp"
#include "kernels/kernel_set.hpp"
#include "memory/device/resources.hpp"
#include "mpi/buffers.hpp"
#include "mpi/operation.hpp"

namespace allfold::mpi {

/// Checks the arguments in full, and takes any type and op. With `may_alias`, the two buffers may
/// be one.
[[gnu::noinline]] void reduce_local_in_general(const void* in, void* inout, Count count,
                                               const AnyType& type, const AnyOp& op,
                                               const Options& options, bool may_alias = false);

/// A short call takes nanoseconds, so one that is plainly valid goes straight to its kernel.
[[gnu::always_inline]] inline void reduce_local(const void* in, void* inout, Count count,
                                                const AnyType& type, const AnyOp& op) {
  const Element element = plain_element(type);
  const auto builtin = builtin_op(op);
  const kernels::ArrayKernel kernel =
      builtin && *builtin <= no_op ? kernels::active_kernels().array(*builtin, element) : nullptr;
  // No array of a count that fits an `int` is long enough to overflow.
  const std::size_t span = count.value() * static_cast<std::size_t>(extent_of(element).value());
  if (kernel != nullptr && std::in_range<int>(count.value()) &&
      are_plain_host_arrays(in, span, inout, span)) {
    kernel(static_cast<const std::byte*>(in), static_cast<std::byte*>(inout),
           static_cast<std::byte*>(inout), count.value());
  } else {
    reduce_local_in_general(in, inout, count, AnyType{type}, AnyOp{op}, {});
  }
}

}  // namespace allfold::mpi
