#include "core/layout_walk.hpp"

#include <algorithm>

namespace allfold {
namespace {

using Node = Layout::Node;

/// Structs are walked one member at a time, over batches small enough to stay in cache.
constexpr std::size_t batch_payload = 8192;

std::vector<Node>::const_iterator child_at(const Node& node, std::size_t position) {
  return std::ranges::upper_bound(*node.children, Bytes{position}, {}, &Node::payload_before) - 1;
}

/// Where a node or a body lies in memory, and where its payload starts, counted from the start of
/// the walk. Both wrap as they are summed and end in range, because the footprint was checked.
struct Place {
  std::uint64_t memory;
  std::size_t payload;

  [[nodiscard]] Place body(const Node& node, std::size_t index) const {
    return {memory + static_cast<std::uint64_t>(node.offset.value()) +
                index * static_cast<std::uint64_t>(node.stride.value()),
            payload + index * node.body_size.value()};
  }
  [[nodiscard]] Place child(const Node& node) const {
    return {memory, payload + node.payload_before.value()};
  }
};

class Walker {
 public:
  Walker(FunctionRef<void(const Strip&)> visit, FunctionRef<void(const BlockList&)> visit_list)
      : visit_{visit}, visit_list_{visit_list} {}

  /// Visits the bytes from `begin` up to `end` of the node's payload.
  void walk(const Node& node, Place place, std::size_t begin, std::size_t end) const {
    if (node.listed) return walk_listed(node, place, begin, end);
    const std::size_t size = node.body_size.value();
    std::size_t first = begin / size;
    if (begin % size != 0) {
      walk_body(node, place.body(node, first), begin % size, std::min(size, end - first * size));
      ++first;
    }
    const std::size_t last = end / size;
    if (first < last) walk_whole_bodies(node, place, first, last);
    if (first <= last && end % size != 0) walk_body(node, place.body(node, last), 0, end % size);
  }

 private:
  void emit(Element element, Place place, std::size_t block_length, std::size_t blocks = 1,
            Offset stride = {}, Bytes payload_stride = {}) const {
    visit_({element, blocks, block_length, Offset{static_cast<std::int64_t>(place.memory)},
            stride.value(), place.payload, payload_stride.value()});
  }

  void walk_listed(const Node& node, Place place, std::size_t begin, std::size_t end) const {
    const std::vector<Layout::Block>& blocks = *node.listed;
    const std::size_t size = node.body_size.value();
    const auto block_at = [&](std::size_t position) {
      return std::ranges::upper_bound(blocks, Count{position / size}, {}, &Layout::Block::end);
    };
    const auto before = [&](auto block) {
      return block == blocks.begin() ? Count{} : block[-1].end;
    };
    const std::uint64_t origin = place.body(node, 0).memory;
    const auto walk_part_of = [&](auto block) {
      const std::size_t start = before(block).value() * size;
      const Node run{block->place, block->end - before(block), node.stride, node.body_size, {},
                     node.element};
      walk(run, {origin, place.payload + start}, std::max(begin, start) - start,
           std::min(end - start, run.size().value()));
    };
    const auto first = block_at(begin);
    const auto last = block_at(end - 1);
    walk_part_of(first);
    if (last - first > 1) {
      visit_list_({node.element,
                   {first + 1, last},
                   first->end,
                   Offset{static_cast<std::int64_t>(origin)},
                   place.payload + first->end.value() * size});
    }
    if (last != first) walk_part_of(last);
  }

  void walk_whole_bodies(const Node& node, Place place, std::size_t first, std::size_t last) const {
    const std::size_t bodies = last - first;
    if (node.is_run()) {
      emit(node.element, place.body(node, first), bodies);
    } else if (node.is_leaf()) {
      emit(node.element, place.body(node, first), 1, bodies, node.stride, node.body_size);
    } else if (std::ranges::all_of(*node.children, &Node::is_run)) {
      walk_columns(node, place, first, last);
    } else {
      for (std::size_t index = first; index < last; ++index) {
        walk_body(node, place.body(node, index), 0, node.body_size.value());
      }
    }
  }

  void walk_columns(const Node& node, Place place, std::size_t first, std::size_t last) const {
    const std::size_t batch =
        node.children->size() == 1
            ? last - first
            : std::max<std::size_t>(1, batch_payload / node.body_size.value());
    for (std::size_t index = first; index < last; index += batch) {
      for (const Node& run : *node.children) {
        emit(run.element, place.body(node, index).child(run).body(run, 0), run.count.value(),
             std::min(batch, last - index), node.stride, node.body_size);
      }
    }
  }

  void walk_body(const Node& node, Place place, std::size_t begin, std::size_t end) const {
    if (node.is_leaf()) {
      walk_cut_element(node.element, place, begin, end);
      return;
    }
    for (auto child = child_at(node, begin);
         child != node.children->end() && child->payload_before.value() < end; ++child) {
      const std::size_t before = child->payload_before.value();
      walk(*child, place.child(*child), std::max(begin, before) - before,
           std::min(end - before, child->size().value()));
    }
  }

  void walk_cut_element(Element element, Place place, std::size_t begin, std::size_t end) const {
    const std::size_t value_size = traits_of(element.value).size;
    const std::size_t padding = to_bytes(index_offset(element)).value() - value_size;
    if (begin < value_size) {
      emit({Scalar::byte}, {place.memory + begin, place.payload + begin},
           std::min(end, value_size) - begin);
    }
    if (end > value_size) {
      const std::size_t from = std::max(begin, value_size);
      emit({Scalar::byte}, {place.memory + padding + from, place.payload + from}, end - from);
    }
  }

  FunctionRef<void(const Strip&)> visit_;
  FunctionRef<void(const BlockList&)> visit_list_;
};

/// The items of a buffer as one node. `holder` keeps the item's own node where it must be a child.
Node items_node(const Layout& layout, Count count, std::vector<Node>& holder) {
  Node node = layout.root();
  if (count == Count{1}) return node;
  if (layout.is_array(count)) {
    node.stride = extent_of(node.element);
    node.count = count * node.count;
    return node;
  }
  if (node.count != Count{1}) {
    holder.push_back(std::move(node));
    node = {.body_size = layout.size(), .children = {std::shared_ptr<void>{}, &holder}};
  }
  node.count = count;
  node.stride = layout.extent();
  return node;
}

}  // namespace

void for_each_strip(const Layout& layout, Count count, PayloadRange range,
                    FunctionRef<void(const Strip&)> visit) {
  for_each_strip(layout, count, range, visit, [&](const BlockList& list) {
    Count before = list.before;
    for (const auto [place, end] : list.blocks) {
      const Bytes skipped = (before - list.before) * size_of(list.element);
      visit({list.element, 1, (end - before).value(), list.offset + place, 0,
             list.payload_offset + skipped.value(), 0});
      before = end;
    }
  });
}

void for_each_strip(const Layout& layout, Count count, PayloadRange range,
                    FunctionRef<void(const Strip&)> visit,
                    FunctionRef<void(const BlockList&)> visit_list) {
  const Bytes end = range.begin + range.size;
  if (end > count * layout.size()) {
    fail(ErrorCode::invalid_count, "bytes {} to {} lie outside a payload of {} items of {} bytes",
         range.begin.value(), end.value(), count.value(), layout.size().value());
  }
  if (range.size.is_zero()) return;
  std::ignore = layout.footprint(count).size();
  std::vector<Node> holder;
  Walker{visit, visit_list}.walk(items_node(layout, count, holder), {0, 0 - range.begin.value()},
                                 range.begin.value(), end.value());
}

}  // namespace allfold
