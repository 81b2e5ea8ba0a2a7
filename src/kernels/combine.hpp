#pragma once

#include <cstddef>

#include "core/layout.hpp"
#include "core/op.hpp"
#include "kernels/kernel_set.hpp"

namespace allfold::kernels {

/// The kernel that `combine` uses for arrays, for callers that apply it many times.
/// Throws `invalid_op` if the op does not support the element.
ArrayKernel array_kernel(BuiltinOp op, Element element);

/// Sets `inout = in OP inout` over `count` items. Every op is applied through here.
/// A user op gets slices of at most its `max_count` items, stepped by the extent.
void combine(Op op, const Layout& layout, const void* in, void* inout, Count count);

/// Sets `out = left OP right`. `out` may be `right`, or `left` if the op is built in.
void combine(Op op, const Layout& layout, const void* left, const void* right, void* out,
             Count count);

}  // namespace allfold::kernels
