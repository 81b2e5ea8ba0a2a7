#pragma once

#include "allfold/handles.hpp"
#include "allfold/options.hpp"
#include "allfold/spans.hpp"

namespace allfold {

/// Sets `inout = in OP inout` over `count` items. Needs MPI only if `type` or `op` is a handle.
ALLFOLD_API void reduce_local(const void* in, void* inout, std::size_t count, const AnyType& type,
                              const AnyOp& op);
ALLFOLD_API void reduce_local(const void* in, void* inout, std::size_t count, const AnyType& type,
                              const AnyOp& op, const Options& options);

template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
void reduce_local(std::span<In, N> in, std::span<T, M> inout, const AnyOp& op) {
  detail::require_length("reduce_local", "in", in.size(), inout.size());
  reduce_local(in.data(), inout.data(), inout.size(), type_of<T>(), op);
}

template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
void reduce_local(std::span<In, N> in, std::span<T, M> inout, const AnyOp& op,
                  const Options& options) {
  detail::require_length("reduce_local", "in", in.size(), inout.size());
  reduce_local(in.data(), inout.data(), inout.size(), type_of<T>(), op, options);
}

}  // namespace allfold
