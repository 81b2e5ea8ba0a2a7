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

}  // namespace

bool overlap(const ConstBuffer& a, const ConstBuffer& b) {
  const Footprint first = addresses_of(a);
  const Footprint second = addresses_of(b);
  if (!intersect(first, second)) return false;
  const bool both_solid = a.layout->is_packed(a.count) && b.layout->is_packed(b.count);
  return both_solid || first.begin == second.begin || share_a_byte(a, b);
}

}  // namespace allfold
