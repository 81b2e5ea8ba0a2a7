#pragma once

#include "core/buffer.hpp"

namespace allfold {

/// Whether some byte belongs to both buffers. Buffers that only interleave, as two columns of one
/// matrix do, do not overlap. Takes constant time unless they interleave.
bool overlap(const ConstBuffer& a, const ConstBuffer& b);

}  // namespace allfold
