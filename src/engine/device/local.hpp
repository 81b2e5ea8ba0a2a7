#pragma once

#include "allfold/options.hpp"
#include "core/buffer.hpp"
#include "core/op.hpp"

namespace allfold::engine {

/// Sets `inout = in OP inout` for checked buffers in any kind of memory, and waits for that.
void combine_anywhere(Op op, const ConstBuffer& in, const Buffer& inout, const Options& options);

}  // namespace allfold::engine
