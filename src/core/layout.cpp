#include "core/layout.hpp"

#include <algorithm>

namespace allfold {
namespace {

using Node = Layout::Node;

Node group(std::vector<Node> children) {
  Bytes size;
  for (Node& child : children) {
    child.payload_before = size;
    size += child.size();
  }
  return {.count = Count{1},
          .body_size = size,
          .children = std::make_shared<const std::vector<Node>>(std::move(children))};
}

/// Whether `node`, followed by its like at `distance`, goes on at its own stride.
bool continues_evenly(const Node& node, Offset distance) {
  std::int64_t reach = 0;
  return !node.listed && !__builtin_mul_overflow(node.count.value(), node.stride.value(), &reach) &&
         reach == distance.value();
}

Node repeat(Node node, Count count, Offset stride) {
  if (count == Count{1}) return node;
  if (node.count != Count{1} && !continues_evenly(node, stride)) {
    const Offset offset = std::exchange(node.offset, Offset{});
    node = group({std::move(node)});
    node.offset = offset;
  }
  if (node.count == Count{1}) node.stride = stride;
  node.count = count * node.count;
  return node;
}

/// Appends `next`, or lengthens the last run if `next` continues it.
void append(std::vector<Node>& nodes, Node next) {
  if (!nodes.empty()) {
    Node& last = nodes.back();
    const Offset step = extent_of(last.element);
    if (last.is_run() && next.is_run() && last.element == next.element &&
        last.offset + last.count * step == next.offset) {
      last.count += next.count;
      last.stride = step;
      return;
    }
  }
  nodes.push_back(std::move(next));
}

/// Whether two or more nodes differ only in their offsets, which are evenly spaced.
bool is_regular(const std::vector<Node>& nodes) {
  const Offset step = nodes[1].offset - nodes[0].offset;
  return std::ranges::adjacent_find(nodes, [step](const Node& a, const Node& b) {
           return b.offset - a.offset != step || a.count != b.count || a.stride != b.stride ||
                  a.element != b.element || a.children != b.children || a.listed != b.listed;
         }) == nodes.end();
}

Node sequence(std::vector<Node> nodes) {
  if (nodes.empty()) return {};
  if (nodes.size() == 1) return nodes[0];
  if (!is_regular(nodes)) return group(std::move(nodes));
  return repeat(nodes[0], Count{nodes.size()}, nodes[1].offset - nodes[0].offset);
}

Footprint enclose(const std::optional<Footprint>& a, Footprint b) {
  return a ? Footprint{std::min(a->begin, b.begin), std::max(a->end, b.end)} : b;
}

/// Drops the empty blocks, and joins those that touch. Items are `extent` apart.
void join_blocks(std::vector<Layout::Block>& blocks, Offset extent) {
  std::size_t kept = 0;
  Count before;
  Offset reach;
  for (const Layout::Block block : blocks) {
    if (block.end == before) continue;
    if (kept == 0 || block.place != reach) blocks[kept++].place = block.place;
    blocks[kept - 1].end = block.end;
    reach = block.place + (block.end - std::exchange(before, block.end)) * extent;
  }
  blocks.resize(kept);
}

bool are_even(const std::vector<Layout::Block>& blocks) {
  const Offset step = blocks[1].place - blocks[0].place;
  return std::ranges::adjacent_find(blocks, [&](Layout::Block one, Layout::Block next) {
           return next.place - one.place != step || next.end - one.end != blocks[0].end;
         }) == blocks.end();
}

}  // namespace

Layout Layout::of(Element element) {
  if (!is_valid(element)) {
    fail(ErrorCode::invalid_type, "scalars {} and {} do not make an element",
         static_cast<int>(element.value), static_cast<int>(element.index));
  }
  Layout layout;
  layout.extent_ = extent_of(element);
  layout.touched_.end = true_extent_of(element);
  layout.gapless_ = layout.touched_.size() == size_of(element);
  layout.uniform_ = element;
  layout.set_root({.count = Count{1}, .body_size = size_of(element), .element = element});
  return layout;
}

Layout Layout::structure(std::span<const LayoutMember> members) {
  Layout whole;
  std::vector<Node> nodes;
  std::optional<Footprint> bounds;
  std::optional<Footprint> touched;
  for (const LayoutMember& member : members) {
    const Layout part = member.layout.shifted(member.displacement);
    if (part.size_.is_zero()) continue;
    whole.gapless_ &= part.gapless_ && (!touched || touched->end == part.touched_.begin);
    whole.add_elements_of(part);
    bounds = enclose(bounds, {part.lower_bound_, part.lower_bound_ + part.extent_});
    touched = enclose(touched, part.touched_);
    append(nodes, part.root_);
  }
  if (!bounds || !touched) return {};
  whole.lower_bound_ = bounds->begin;
  whole.extent_ = bounds->end - bounds->begin;
  whole.touched_ = *touched;
  whole.set_root(sequence(std::move(nodes)));
  return whole;
}

[[gnu::flatten]] Layout Layout::indexed(std::vector<Block> blocks) const {
  // A few blocks do better as members, which the walk takes in columns across many items.
  constexpr std::size_t fewest_listed = 8;
  const bool is_plain = is_array(Count{2}) && !has_padding(root_.element);
  if (is_plain) join_blocks(blocks, extent_);
  Count before;
  if (!is_plain || blocks.size() < fewest_listed) {
    std::vector<LayoutMember> members;
    members.reserve(blocks.size());
    for (const auto [place, end] : blocks)
      members.push_back({place, repeated(end - std::exchange(before, end))});
    return structure(members);
  }
  const auto [first, length] = blocks[0];
  if (are_even(blocks))
    return repeated(length).repeated(Count{blocks.size()}, blocks[1].place - first).shifted(first);

  Footprint span{first, first};
  for (auto& [place, end] : blocks) {
    span = enclose(span, {place, place + (end - std::exchange(before, end)) * extent_});
    end = end * root_.count;
  }
  Layout whole = *this;
  whole.lower_bound_ += span.begin;
  whole.extent_ = span.end - span.begin;
  whole.touched_ = {touched_.begin + span.begin, touched_.begin + span.end};
  whole.gapless_ = false;
  Node node = root_;
  node.count = blocks.back().end;
  node.stride = extent_of(node.element);
  node.listed = std::make_shared<const std::vector<Block>>(std::move(blocks));
  whole.set_root(std::move(node));
  return whole;
}

Layout Layout::repeated(Count count, Offset stride) const {
  if (count.is_zero() || size_.is_zero()) return {};
  const Offset last = (count - Count{1}) * stride;
  const Offset below = std::min(last, Offset{});
  const Offset above = std::max(last, Offset{});
  Layout whole = *this;
  whole.lower_bound_ += below;
  whole.extent_ += above - below;
  whole.touched_ = {touched_.begin + below, touched_.end + above};
  whole.gapless_ &= count == Count{1} || stride == to_offset(size_);
  whole.set_root(repeat(root_, count, stride));
  return whole;
}

Layout Layout::shifted(Offset displacement) const {
  Layout moved = *this;
  moved.lower_bound_ += displacement;
  if (size_.is_zero()) return moved;
  moved.root_.offset += displacement;
  moved.touched_ = {touched_.begin + displacement, touched_.end + displacement};
  return moved;
}

Layout Layout::resized(Offset lower_bound, Offset extent) const {
  Layout layout = *this;
  layout.lower_bound_ = lower_bound;
  layout.extent_ = extent;
  return layout;
}

void Layout::set_root(Node root) {
  root_ = std::move(root);
  size_ = root_.size();
  array_extent_ = root_.is_run() ? root_.count * extent_of(root_.element) : Offset{};
}

void Layout::add_elements_of(const Layout& member) {
  const auto add = [this](Element element) {
    const auto known = mixed_elements();
    if (element == uniform_ || std::ranges::find(known, element) != known.end()) return;
    if (!mixed_ && !uniform_element()) {
      uniform_ = element;
      return;
    }
    auto elements = mixed_ ? *mixed_ : std::vector{std::exchange(uniform_, {})};
    elements.push_back(element);
    mixed_ = std::make_shared<const std::vector<Element>>(std::move(elements));
  };
  if (const auto element = member.uniform_element()) add(*element);
  std::ranges::for_each(member.mixed_elements(), add);
}

const Layout& layout_of_bytes() {
  // Never destroyed: a program may call MPI from an exit handler.
  static const auto* const bytes = new Layout{Layout::of(Element{Scalar::uint8})};
  return *bytes;
}

}  // namespace allfold
