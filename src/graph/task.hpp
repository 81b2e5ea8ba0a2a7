#pragma once

#include <bit>

#include "allfold/graph.hpp"

namespace allfold::graph {

/// `Sum`, and the fused form. `shares` is a forward pass that divides the gradient in `max_slot` by
/// the number of messages that equal the extreme in that slot.
enum class Aggregate : std::uint8_t { add, min, max, mean, pna, shares };

/// The places of PNA's aggregates in a task. Any other aggregate has the first.
enum Slot : std::uint8_t { sum_slot, squares_slot, max_slot, min_slot, slots };

/// One checked call, as plain data. Each matrix is dense, aligned to its type and of the plan's
/// shape, and no output overlaps anything else.
struct Task {
  Scalar type;
  Aggregate aggregate;
  Mul mul;
  Conventions conventions;
  std::uint64_t width;           ///< May be 0.
  std::uint64_t heads = 1;       ///< A divisor of `width`, and not 0.
  std::uint64_t rotation_width;  ///< For `rotate`: even, not 0, and a divisor of a head's width.
  const std::byte* weight;       ///< Null if all are 1.
  const std::byte* relation;     ///< Likewise.
  const std::byte* input;
  std::byte* out[slots];  ///< Backward only reads it, and only a minimum or a maximum.
  const std::byte* out_gradient[slots];
  std::byte* weight_gradient;  ///< Each of these is null if it is not wanted.
  std::byte* relation_gradient;
  std::byte* input_gradient;
};

/// A node and a relation in one word. A plan refuses a shape for which they might not fit.
struct LinkFormat {
  unsigned relation_bits;

  [[nodiscard]] constexpr std::uint64_t link(std::uint64_t node, std::uint64_t relation) const {
    return node << relation_bits | relation;
  }
  [[nodiscard]] constexpr std::uint64_t node(std::uint64_t link) const {
    return link >> relation_bits;
  }
  [[nodiscard]] constexpr std::uint64_t relation(std::uint64_t link) const {
    return link & ((std::uint64_t{1} << relation_bits) - 1);
  }
};

inline LinkFormat link_format(const Shape& shape) {
  return {static_cast<unsigned>(std::bit_width(shape.relations))};
}

}  // namespace allfold::graph
