#include "core/overlap.hpp"

#include <algorithm>
#include <vector>

#include "core/layout_walk.hpp"

namespace allfold {
namespace {

/// Bounds the memory of the exact test to 1 MiB.
constexpr std::size_t ranges_per_pass = 65536;

Offset address_of(const void* base) { return Offset{reinterpret_cast<std::intptr_t>(base)}; }

Footprint addresses_of(const ConstBuffer& buffer) {
  const Footprint footprint = buffer.layout->footprint(buffer.count);
  return {address_of(buffer.base) + footprint.begin, address_of(buffer.base) + footprint.end};
}

bool intersect(Footprint a, Footprint b) {
  return std::max(a.begin, b.begin) < std::min(a.end, b.end);
}

void for_each_range_of_block(const Strip& strip, Offset start, FunctionRef<void(Footprint)> visit) {
  const Element element = strip.element;
  if (!has_padding(element)) {
    visit({start, start + extent_of(element).times(strip.block_length)});
    return;
  }
  for (std::size_t index = 0; index < strip.block_length; ++index) {
    const Offset pair = start + extent_of(element).times(index);
    visit({pair, pair + Offset{traits_of(element.value).size}});
    visit({pair + index_offset(element), pair + true_extent_of(element)});
  }
}

/// Visits the address ranges of the buffer's bytes, and may skip those outside `window`.
void for_each_range(const ConstBuffer& buffer, Footprint window,
                    FunctionRef<void(Footprint)> visit) {
  for_each_strip(*buffer.layout, buffer.count, [&](const Strip& strip) {
    const Offset length = extent_of(strip.element).times(strip.block_length);
    const std::int64_t step = std::max<std::int64_t>(std::abs(strip.stride), 1);
    const std::size_t blocks = strip.stride == 0 ? 1 : strip.blocks;
    const Offset lowest = address_of(buffer.base) + strip.offset +
                          std::min(Offset{}, Offset{strip.stride}.times(blocks - 1));
    const auto skipped = std::max<std::int64_t>(0, (window.begin - lowest - length).value() / step);
    for (auto block = narrow<std::size_t>(skipped); block < blocks; ++block) {
      const Offset start = lowest + Offset{step}.times(block);
      if (start >= window.end) break;
      for_each_range_of_block(strip, start, visit);
    }
  });
}

bool touches_any(const ConstBuffer& buffer, std::vector<Footprint>& ranges) {
  if (ranges.empty()) return false;
  if (!std::ranges::is_sorted(ranges, {}, &Footprint::begin)) {
    std::ranges::sort(ranges, {}, &Footprint::begin);
  }
  // With ends that never fall, the last range that starts before a given end decides alone.
  for (std::size_t i = 1; i < ranges.size(); ++i) {
    ranges[i].end = std::max(ranges[i].end, ranges[i - 1].end);
  }
  bool touches = false;
  for_each_range(buffer, {ranges.front().begin, ranges.back().end}, [&](Footprint range) {
    const auto after = std::ranges::lower_bound(ranges, range.end, {}, &Footprint::begin);
    touches |= after != ranges.begin() && std::prev(after)->end > range.begin;
  });
  return touches;
}

[[gnu::noinline]] bool share_a_byte(const ConstBuffer& a, const ConstBuffer& b) {
  std::vector<Footprint> ranges;
  bool shared = false;
  for_each_range(a, addresses_of(b), [&](Footprint range) {
    if (shared) return;
    ranges.push_back(range);
    if (ranges.size() < ranges_per_pass) return;
    shared = touches_any(b, ranges);
    ranges.clear();
  });
  return shared || touches_any(b, ranges);
}

/// Whether both repeat at one stride, and take different parts of it, as columns of a matrix do.
bool take_turns(const ConstBuffer& a, Footprint first, const ConstBuffer& b, Footprint second) {
  const std::int64_t period = std::abs(a.layout->root().stride.value());
  const auto width_of = [&](const Layout::Node& root, Footprint span) {
    const bool repeats = !root.listed && std::abs(root.stride.value()) == period;
    return (span.end - span.begin - (repeats ? (root.count - Count{1}) * Offset{period} : Offset{}))
        .value();
  };
  if (period == 0) return false;
  const std::int64_t lead = ((second.begin - first.begin).value() % period + period) % period;
  return width_of(a.layout->root(), first) <= lead &&
         width_of(b.layout->root(), second) <= period - lead;
}

std::optional<Footprint> span_if_ascending(const Layout::Node& node) {
  Offset reach = node.listed->front().place;
  Count before;
  for (const auto [place, end] : *node.listed) {
    if (place < reach) return std::nullopt;
    reach = place + (end - std::exchange(before, end)) * node.stride;
  }
  return Footprint{node.offset + node.listed->front().place, node.offset + reach};
}

/// The span of a node whose entries are plainly apart: each clear of all the earlier ones.
std::optional<Footprint> span_if_apart(const Layout::Node& node) {
  if (node.listed) return span_if_ascending(node);
  Footprint body{Offset{}, true_extent_of(node.element)};
  for (std::size_t i = 0; !node.is_leaf() && i < node.children->size(); ++i) {
    const auto child = span_if_apart((*node.children)[i]);
    if (!child || (i != 0 && intersect(*child, body))) return std::nullopt;
    body = i == 0 ? *child
                  : Footprint{std::min(body.begin, child->begin), std::max(body.end, child->end)};
  }
  if (node.count > Count{1} &&
      std::max(node.stride, Offset{} - node.stride) < body.end - body.begin)
    return std::nullopt;
  const Offset last = (node.count - Count{1}) * node.stride;
  return Footprint{node.offset + body.begin + std::min(last, Offset{}),
                   node.offset + body.end + std::max(last, Offset{})};
}

bool repeats_a_byte_of_bitmap(const ConstBuffer& buffer, Footprint all) {
  std::vector<std::uint64_t> seen(all.size().value() / 64 + 1);
  std::uint64_t repeated = 0;
  for_each_range(buffer, all, [&](Footprint range) {
    const std::size_t end = (range.end - all.begin).value();
    for (std::size_t at = (range.begin - all.begin).value(); at < end; at = (at | 63) + 1) {
      const std::size_t length = std::min(end - at, 64 - at % 64);
      const std::uint64_t bits = ~std::uint64_t{0} >> (64 - length) << at % 64;
      repeated |= std::exchange(seen[at / 64], seen[at / 64] | bits) & bits;
    }
  });
  return repeated != 0;
}

bool repeats_a_byte_when_sorted(const ConstBuffer& buffer, Footprint all) {
  std::vector<Footprint> ranges;
  for_each_range(buffer, all, [&](Footprint range) { ranges.push_back(range); });
  std::ranges::sort(ranges, {}, &Footprint::begin);
  return std::ranges::adjacent_find(ranges, intersect) != ranges.end();
}

}  // namespace

bool overlaps_itself(const Layout& layout, Count count) {
  const ConstBuffer buffer{nullptr, count, &layout};
  if (layout.is_array(count) || buffer.size().is_zero()) return false;
  const Footprint all = layout.footprint(count);
  if (buffer.size() > all.size()) return true;
  const bool items_are_apart =
      count == Count{1} || std::abs(layout.extent().value()) >= layout.true_extent().value();
  if (items_are_apart && span_if_apart(layout.root())) return false;
  bool stands_still = false;  // The walk below takes such a strip for one block.
  for_each_strip(layout, count, [&](const Strip& strip) {
    stands_still |= strip.stride == 0 && strip.blocks > 1;
  });
  if (stands_still) return true;
  return all.size().value() / 32 <= buffer.size().value() ? repeats_a_byte_of_bitmap(buffer, all)
                                                          : repeats_a_byte_when_sorted(buffer, all);
}

bool overlap(const ConstBuffer& a, const ConstBuffer& b) {
  const Footprint first = addresses_of(a);
  const Footprint second = addresses_of(b);
  if (!intersect(first, second)) return false;
  const bool both_solid = a.layout->is_packed(a.count) && b.layout->is_packed(b.count);
  return both_solid || first.begin == second.begin ||
         (!take_turns(a, first, b, second) && share_a_byte(a, b));
}

}  // namespace allfold
