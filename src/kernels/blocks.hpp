#pragma once

#include "kernels/kernel_set.hpp"
#include "kernels/move.hpp"

namespace allfold::kernels {

struct BlockOperands {
  Blocks<const std::byte> left;  ///< The only operand that may be packed.
  Blocks<const std::byte> right;
  Blocks<std::byte> out;
};

/// Sets `out = left OP right` block by block. The op must support the element.
void combine_blocks(const KernelSet& kernels, BuiltinOp op, const BlockShape& shape,
                    const BlockOperands& operands);

}  // namespace allfold::kernels
