#include "kernels/blocks.hpp"

#include <algorithm>

#include "core/element.hpp"

namespace allfold::kernels {
namespace {

/// From this many bytes on, a block repays a kernel call of its own.
constexpr std::size_t long_block = 32;

/// Small enough that both stages and the memory they mirror stay in the first-level cache.
constexpr std::size_t stage_size = 2048;

/// The operands from element `first` of block `block` on.
BlockOperands advance(BlockOperands operands, Element element, std::size_t block,
                      std::size_t first) {
  const std::size_t offset = first * extent_of(element).value();
  const std::size_t left_offset =
      operands.left.is_packed ? first * size_of(element).value() : offset;
  operands.left.first = operands.left.at(block) + left_offset;
  operands.right.first = operands.right.at(block) + offset;
  operands.out.first = operands.out.at(block) + offset;
  return operands;
}

/// Copies blocks that fit one stage into plain arrays, so that the array kernel can combine them.
void combine_in_stage(ArrayKernel kernel, const BlockShape& shape, const BlockOperands& operands) {
  alignas(64) std::array<std::byte, stage_size> left;
  alignas(64) std::array<std::byte, stage_size> right;
  const std::int64_t stride = (Count{shape.length} * extent_of(shape.element)).value();
  move_blocks(shape, operands.left, {{left.data(), stride}});
  if (shape.count == 1) {
    kernel(left.data(), operands.right.first, operands.out.first, shape.length);
    return;
  }
  move_blocks(shape, operands.right, {{right.data(), stride}});
  kernel(left.data(), right.data(), right.data(), shape.count * shape.length);
  move_blocks(shape, {{right.data(), stride}}, operands.out);
}

void combine_staged(ArrayKernel kernel, const BlockShape& shape, const BlockOperands& operands) {
  const std::size_t capacity = stage_size / extent_of(shape.element).value();
  const std::size_t batch = std::max<std::size_t>(1, capacity / shape.length);
  for (std::size_t block = 0; block < shape.count; block += batch) {
    for (std::size_t first = 0; first < shape.length; first += capacity) {
      const BlockShape part{shape.element, std::min(batch, shape.count - block),
                            std::min(capacity, shape.length - first)};
      combine_in_stage(kernel, part, advance(operands, shape.element, block, first));
    }
  }
}

/// Takes the first element of each block, then the second, over batches that stay in cache.
void combine_columns(StridedKernel kernel, const BlockShape& shape, const BlockOperands& operands) {
  const std::size_t batch = shape.length == 1 ? shape.count : 64;
  for (std::size_t block = 0; block < shape.count; block += batch) {
    for (std::size_t column = 0; column < shape.length; ++column) {
      const BlockOperands part = advance(operands, shape.element, block, column);
      kernel(part.left, part.right, part.out, std::min(batch, shape.count - block));
    }
  }
}

}  // namespace

void combine_blocks(const KernelSet& kernels, BuiltinOp op, const BlockShape& shape,
                    const BlockOperands& operands) {
  const auto& [left, right, out] = operands;
  if (op == replace || op == no_op) {
    const auto& from = op == replace ? left : right;
    if (from.first != out.first) move_blocks(shape, from, out);
    return;
  }
  const ArrayKernel kernel = kernels.array(op, shape.element);
  const bool are_arrays = !left.is_packed || !has_padding(shape.element);
  const bool is_long = shape.length * extent_of(shape.element).value() >= long_block;
  if (are_arrays && (is_long || shape.count == 1)) {
    for (std::size_t block = 0; block < shape.count; ++block) {
      kernel(left.at(block), right.at(block), out.at(block), shape.length);
    }
  } else if (const StridedKernel strided = kernels.strided(op, shape.element)) {
    combine_columns(strided, shape, operands);
  } else {
    combine_staged(kernel, shape, operands);
  }
}

}  // namespace allfold::kernels
