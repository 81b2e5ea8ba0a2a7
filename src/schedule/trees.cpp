#include <bit>
#include <optional>
#include <ranges>

#include "core/divide.hpp"
#include "schedule/algorithms.hpp"

namespace allfold::schedule {
namespace {

struct Branch {
  int member;
  Range below;  ///< The members of its subtree. A chain has no use for this.
  bool is_left = false;
  bool ends_level = false;  ///< The subtrees after this one are smaller, so they can wait.
};

/// One member's place in a tree. Except in a chain, every subtree is a run of neighbours, so
/// operands stay in order whichever member is the root.
struct Tree {
  Branch self;
  std::optional<int> parent;
  std::vector<Branch> children;  ///< The farthest first.
};

/// The root keeps one of `radix` parts of the members and hands each other part to a child, again
/// and again. Parts start at multiples of a power of two, as the switches of a network tend to.
std::vector<Branch> nomial_children(Branch top, int radix) {
  std::vector<Branch> children;
  for (Range kept = top.below; kept.count > 1;) {
    const Range whole = kept;
    const auto length = static_cast<int>(std::bit_ceil(divide_up(whole.count, radix)));
    for (int first = whole.first; first < whole.end(); first += length) {
      const Range part{first, std::min(length, whole.end() - first)};
      if (part.contains(top.member)) {
        kept = part;
      } else {
        children.push_back({part.first, part, part.first < top.member});
      }
    }
    children.back().ends_level = true;
  }
  return children;
}

std::vector<Branch> binary_children(Branch top) {
  std::vector<Branch> children;
  for (const Range side : {Range{top.below.first, top.member - top.below.first},
                           Range{top.member + 1, top.below.end() - top.member - 1}}) {
    if (side.count == 0) continue;
    children.push_back({side.first + side.count / 2, side, side.first < top.member});
  }
  return children;
}

Tree place_in_tree(const Members& members, TreeShape shape) {
  Tree tree{.self{members.root(), {0, members.size()}}};
  if (shape == TreeShape::chain) {
    if (members.self() != members.root()) tree.parent = members.after(-1);
    if (members.after(1) != members.root()) tree.children.push_back({members.after(1)});
    return tree;
  }
  while (true) {
    tree.children = shape == TreeShape::binary
                        ? binary_children(tree.self)
                        : nomial_children(tree.self, shape == TreeShape::binomial ? 2 : 4);
    if (tree.self.member == members.self()) return tree;
    tree.parent = tree.self.member;
    tree.self = *std::ranges::find_if(
        tree.children, [&](const Branch& child) { return child.below.contains(members.self()); });
  }
}

/// Sends each child what `value_for` gives.
template <class ValueFor>
void send_down(const Part& part, const Tree& tree, const ValueFor& value_for) {
  for (const Branch& child : tree.children) {
    part.send(value_for(child), child.member);
    if (child.ends_level && &child != &tree.children.back()) part.steps.await_transfers();
  }
}

}  // namespace

void reduce_by_tree(const Part& part, TreeShape shape) {
  Builder& steps = part.steps;
  const Tree tree = place_in_tree(part.members, shape);
  const Value room = steps.spare({0, 1});
  const Value turns = steps.spare({0, 2});
  for (int index = 0; index < part.source.chunks.count; ++index) {
    const Range chunk{index, 1};
    Value work = turns.part({index % 2, 1}).holding(chunk);
    if (!tree.parent) work = steps.target(part.sink.part(chunk), work);
    Value own = steps.read(part.source.part(chunk), work);
    for (const Branch& child : std::views::reverse(tree.children)) {
      own = part.fold_in(own, child.member, child.is_left, work, room);
    }
    if (tree.parent) {
      part.send(own, *tree.parent);
    } else {
      steps.copy(own, part.sink.part(chunk));
    }
  }
}

void bcast_by_tree(const Part& part, TreeShape shape) {
  Builder& steps = part.steps;
  const Tree tree = place_in_tree(part.members, shape);
  const Value turns = steps.spare({0, 2});
  for (int index = 0; index < part.source.chunks.count; ++index) {
    const Range chunk{index, 1};
    const Value room = turns.part({index % 2, 1});
    const Value value = tree.parent ? steps.target(part.sink.part(chunk), room)
                                    : steps.read(part.source.part(chunk), room);
    if (tree.parent) part.receive(value, *tree.parent);
    send_down(part, tree, [&](const Branch& /*child*/) { return value; });
    if (tree.parent) steps.copy(value, part.sink.part(chunk));
  }
}

void bcast_in_parts(const Part& part) {
  Builder& steps = part.steps;
  const Tree tree = place_in_tree(part.members, TreeShape::binomial);
  const Value room = steps.spare(part.source.chunks);
  const Value all = tree.parent ? steps.target(part.sink, room) : steps.read(part.source, room);
  const auto held_by = [&](Range members) {
    const auto start_of = [&](std::int64_t member) {
      return static_cast<int>(member * all.chunks.count / part.members.size());
    };
    const int first = start_of(members.first);
    return all.part({all.chunks.first + first, start_of(members.end()) - first});
  };
  const Value own = held_by(tree.self.below);
  if (tree.parent && own.chunks.count != 0) part.receive(own, *tree.parent);
  for (const Branch& child : tree.children) {
    if (held_by(child.below).chunks.count == 0) continue;
    part.send(held_by(child.below), child.member);
    steps.await_transfers();
  }
  spread_to_all(part, held_by, part.members.root());
  if (tree.parent) steps.copy(all, part.sink);
}

void gather_by_tree(const Part& part, TreeShape shape) {
  const Tree tree = place_in_tree(part.members, shape);
  const Value held = part.steps.spare(tree.self.below);
  const Range own{part.members.self(), 1};
  part.steps.copy(part.source.part(own), held.part(own));
  for (const Branch& child : std::views::reverse(tree.children)) {
    part.receive(held.part(child.below), child.member);
  }
  if (tree.parent) {
    part.send(held, *tree.parent);
  } else {
    part.steps.copy(held, part.sink);
  }
}

void scatter_by_tree(const Part& part, TreeShape shape) {
  const Tree tree = place_in_tree(part.members, shape);
  const Value held = part.steps.spare(tree.self.below);
  if (tree.parent) {
    part.receive(held, *tree.parent);
  } else {
    part.steps.copy(part.source, held);
  }
  send_down(part, tree, [&](const Branch& child) { return held.part(child.below); });
  // In place, the root's share stays in its send buffer, which may be read-only.
  const Range own{part.members.self(), 1};
  if (!part.steps.overlap(part.source.part(own), part.sink.part(own))) {
    part.steps.copy(held.part(own), part.sink.part(own));
  }
}

}  // namespace allfold::schedule
