#pragma once

#include <random>
#include <span>
#include <vector>

#include "core/layout.hpp"

namespace allfold::testing {

using Random = std::mt19937_64;

/// A uniform integer from `low` to `high`, both included.
template <class Integer>
Integer draw(Random& random, Integer low, Integer high) {
  return std::uniform_int_distribution<Integer>{low, high}(random);
}

struct TypeMapEntry {
  std::int64_t offset;
  Element element;
};

/// A layout, with the type map that it should have, worked out by plain enumeration.
struct ModelledLayout {
  Layout layout;
  std::vector<TypeMapEntry> entries;

  /// The type map of `count` items.
  [[nodiscard]] std::vector<TypeMapEntry> type_map(std::size_t count) const;
  /// Where each payload byte of `count` items lies, in packing order.
  [[nodiscard]] std::vector<std::int64_t> byte_offsets(std::size_t count) const;
};

/// A nested layout over some of `elements`, with holes, any alignment, and bounds, strides and
/// extents of either sign. No two entries overlap, at any count.
ModelledLayout random_layout(Random& random, std::span<const Element> elements, int depth = 3);

}  // namespace allfold::testing
