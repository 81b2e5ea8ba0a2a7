#pragma once

#include "core/buffer.hpp"

namespace allfold {

/// Whether some byte belongs to both buffers. Buffers that only interleave, as two columns of one
/// matrix do, do not overlap. Takes constant time unless they interleave at different strides.
bool overlap(const ConstBuffer& a, const ConstBuffer& b);

/// Whether some byte belongs to two entries of the buffer. Where they lie in order, the time
/// follows the layout's description; otherwise the number of its blocks.
bool overlaps_itself(const Layout& layout, Count count);

}  // namespace allfold
