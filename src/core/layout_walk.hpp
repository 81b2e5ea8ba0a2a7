#pragma once

#include "core/function_ref.hpp"
#include "core/layout.hpp"

namespace allfold {

/// `blocks` plain arrays of `block_length` elements each, evenly spaced in memory and in the
/// packed payload. The numbers are already checked, so kernels use them as they are.
struct Strip {
  Element element;
  std::size_t blocks;
  std::size_t block_length;
  Offset offset;               ///< Of the first block, from the buffer's base.
  std::int64_t stride;         ///< Between blocks in memory, in bytes.
  std::size_t payload_offset;  ///< Of the first block, from the start of the walked range.
  std::size_t payload_stride;  ///< Between blocks in the packed payload, in bytes.
};

/// Whole blocks of a listed node, which follow one another in the packed payload.
struct BlockList {
  Element element;
  std::span<const Layout::Block> blocks;
  Count before;                ///< Where the first block starts among the node's elements.
  Offset offset;               ///< What the blocks' places count from.
  std::size_t payload_offset;  ///< Of the first block.
};

/// A part of a buffer's packed payload.
struct PayloadRange {
  Bytes begin;
  Bytes size;
};

/// Describes `range` of the payload of `count` items as strips that cover each byte once, in no
/// promised order. Where the range cuts an element, that part comes as strips of `Scalar::byte`.
/// Finding the start takes time in the layout's depth, not in `range.begin`.
void for_each_strip(const Layout& layout, Count count, PayloadRange range,
                    FunctionRef<void(const Strip&)> visit);

/// The same for a caller that would take longer to be called for a block than to handle it.
void for_each_strip(const Layout& layout, Count count, PayloadRange range,
                    FunctionRef<void(const Strip&)> visit,
                    FunctionRef<void(const BlockList&)> visit_list);

inline void for_each_strip(const Layout& layout, Count count,
                           FunctionRef<void(const Strip&)> visit) {
  for_each_strip(layout, count, {Bytes{}, count * layout.size()}, visit);
}

}  // namespace allfold
