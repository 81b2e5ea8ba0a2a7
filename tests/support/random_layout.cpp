#include "support/random_layout.hpp"

#include <algorithm>

namespace allfold::testing {
namespace {

std::vector<TypeMapEntry> repeat(const std::vector<TypeMapEntry>& entries, std::size_t count,
                                 std::int64_t stride) {
  std::vector<TypeMapEntry> all;
  for (std::int64_t index = 0; std::cmp_less(index, count); ++index) {
    for (const auto& [offset, element] : entries) all.push_back({offset + index * stride, element});
  }
  return all;
}

std::int64_t gap(Random& random) { return draw(random, 0, 1) * draw<std::int64_t>(random, 0, 24); }

/// A stride at which copies of `layout` cannot collide.
Offset safe_stride(Random& random, const Layout& layout) {
  const std::int64_t reach =
      std::max(std::abs(layout.extent().value()), layout.true_extent().value());
  return Offset{(reach + gap(random)) * (draw(random, 0, 3) == 0 ? -1 : 1)};
}

ModelledLayout random_structure(Random& random, std::span<const Element> elements, int depth) {
  std::vector<std::pair<Offset, ModelledLayout>> parts;
  Offset next{draw<std::int64_t>(random, -40, 40)};
  for (int left = draw(random, 1, 3); left > 0; --left) {
    ModelledLayout part = parts.empty() || draw(random, 0, 1) == 0
                              ? random_layout(random, elements, depth - 1)
                              : parts.back().second;
    const Offset displacement = next - part.layout.true_lower_bound();
    next += part.layout.true_extent() + Offset{gap(random)};
    parts.emplace_back(displacement, std::move(part));
  }
  if (draw(random, 0, 2) == 0) std::ranges::shuffle(parts, random);

  std::vector<LayoutMember> members;
  std::vector<TypeMapEntry> entries;
  for (const auto& [displacement, part] : parts) {
    members.push_back({displacement, part.layout});
    for (const auto& [offset, element] : part.entries) {
      entries.push_back({offset + displacement.value(), element});
    }
  }
  return {Layout::structure(members), entries};
}

/// Blocks of any length, which may be empty, touch each other, or be out of order.
ModelledLayout random_indexed(Random& random, const ModelledLayout& item) {
  const std::int64_t extent = item.layout.extent().value();
  const bool is_even = draw(random, 0, 5) == 0;
  std::vector<std::pair<std::int64_t, std::size_t>> runs(draw<std::size_t>(random, 8, 16));
  std::int64_t next = draw(random, -4, 4);
  for (auto& [first, length] : runs) {
    first = next;
    length = is_even ? 2 : draw<std::size_t>(random, 0, 3);
    next += static_cast<std::int64_t>(length) + (is_even ? 1 : draw(random, 0, 4));
  }
  runs.emplace_back(next, is_even ? 2 : 1);
  if (draw(random, 0, 2) == 0) std::ranges::shuffle(runs, random);
  std::vector<Layout::Block> blocks;
  std::vector<TypeMapEntry> entries;
  Count items;
  for (const auto& [first, length] : runs) {
    blocks.push_back({Offset{first * extent}, items += Count{length}});
    for (const auto& [offset, element] : repeat(item.entries, length, extent))
      entries.push_back({offset + first * extent, element});
  }
  return {item.layout.indexed(blocks), entries};
}

}  // namespace

std::vector<TypeMapEntry> ModelledLayout::type_map(std::size_t count) const {
  return repeat(entries, count, layout.extent().value());
}

std::vector<std::int64_t> ModelledLayout::byte_offsets(std::size_t count) const {
  std::vector<std::int64_t> offsets;
  for (const auto& [offset, element] : type_map(count)) {
    for (int byte = 0; byte < traits_of(element.value).size; ++byte)
      offsets.push_back(offset + byte);
    for (int byte = 0; byte < traits_of(element.index).size; ++byte) {
      offsets.push_back(offset + index_offset(element).value() + byte);
    }
  }
  return offsets;
}

ModelledLayout random_layout(Random& random, std::span<const Element> elements, int depth) {
  if (depth == 0 || draw(random, 0, 5) == 0) {
    const Element element = elements[draw<std::size_t>(random, 0, elements.size() - 1)];
    return {Layout::of(element), {{0, element}}};
  }
  ModelledLayout result;
  if (draw(random, 0, 9) == 0) {
    result = random_indexed(random, random_layout(random, elements, draw(random, 0, 3) / 3));
  } else if (draw(random, 0, 1) == 0) {
    result = random_structure(random, elements, depth);
  } else {
    const ModelledLayout item = random_layout(random, elements, depth - 1);
    const auto count = draw<std::size_t>(random, 1, draw(random, 0, 7) == 0 ? 20 : 4);
    const Offset stride = safe_stride(random, item.layout);
    result = {item.layout.repeated(Count{count}, stride),
              repeat(item.entries, count, stride.value())};
  }
  if (draw(random, 0, 2) == 0 ||
      std::abs(result.layout.extent().value()) < result.layout.true_extent().value()) {
    result.layout = result.layout.resized(Offset{draw<std::int64_t>(random, -16, 16)},
                                          safe_stride(random, result.layout));
  }
  return result;
}

}  // namespace allfold::testing
