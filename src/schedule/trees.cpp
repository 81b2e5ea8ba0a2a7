#include <optional>
#include <ranges>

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
/// and again.
std::vector<Branch> nomial_children(Branch top, int radix) {
  std::vector<Branch> children;
  for (Range kept = top.below; kept.count > 1;) {
    const Range whole = kept;
    for (int index = 0; index < std::min(radix, whole.count); ++index) {
      const Range part = whole.part(index, radix);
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

Tree place_in_tree(const Team& team, TreeShape shape) {
  Tree tree{.self{team.root(), {0, team.size()}}};
  if (shape == TreeShape::chain) {
    if (team.self() != team.root()) tree.parent = team.after(-1);
    if (team.after(1) != team.root()) tree.children.push_back({team.after(1)});
    return tree;
  }
  while (true) {
    tree.children = shape == TreeShape::binary
                        ? binary_children(tree.self)
                        : nomial_children(tree.self, shape == TreeShape::binomial ? 2 : 4);
    if (tree.self.member == team.self()) return tree;
    tree.parent = tree.self.member;
    tree.self = *std::ranges::find_if(
        tree.children, [&](const Branch& child) { return child.below.contains(team.self()); });
  }
}

/// Sends each child what `value_for` gives.
template <class ValueFor>
void send_down(const Task& task, const Tree& tree, const ValueFor& value_for) {
  for (const Branch& child : tree.children) {
    task.send(value_for(child), child.member);
    if (child.ends_level && &child != &tree.children.back()) task.steps.await_transfers();
  }
}

}  // namespace

void reduce_by_tree(const Task& task, TreeShape shape) {
  Builder& steps = task.steps;
  const Tree tree = place_in_tree(task.team, shape);
  const Value room = steps.spare({0, 1});
  const Value turns = steps.spare({0, 2});
  for (int index = 0; index < task.source.chunks.count; ++index) {
    const Range chunk{index, 1};
    Value work = turns.part({index % 2, 1}).holding(chunk);
    if (!tree.parent) work = steps.target(task.sink.part(chunk), work);
    Value own = steps.read(task.source.part(chunk), work);
    for (const Branch& child : std::views::reverse(tree.children)) {
      own = task.fold_in(own, child.member, child.is_left, work, room);
    }
    if (tree.parent) {
      task.send(own, *tree.parent);
    } else {
      steps.copy(own, task.sink.part(chunk));
    }
  }
}

void bcast_by_tree(const Task& task, TreeShape shape) {
  Builder& steps = task.steps;
  const Tree tree = place_in_tree(task.team, shape);
  const Value turns = steps.spare({0, 2});
  for (int index = 0; index < task.source.chunks.count; ++index) {
    const Range chunk{index, 1};
    const Value room = turns.part({index % 2, 1});
    const Value value = tree.parent ? steps.target(task.sink.part(chunk), room)
                                    : steps.read(task.source.part(chunk), room);
    if (tree.parent) task.receive(value, *tree.parent);
    send_down(task, tree, [&](const Branch& /*child*/) { return value; });
    if (tree.parent) steps.copy(value, task.sink.part(chunk));
  }
}

void gather_by_tree(const Task& task, TreeShape shape) {
  const Tree tree = place_in_tree(task.team, shape);
  const Value held = task.steps.spare(tree.self.below);
  const Range own{task.team.self(), 1};
  task.steps.copy(task.source.part(own), held.part(own));
  for (const Branch& child : std::views::reverse(tree.children)) {
    task.receive(held.part(child.below), child.member);
  }
  if (tree.parent) {
    task.send(held, *tree.parent);
  } else {
    task.steps.copy(held, task.sink);
  }
}

void scatter_by_tree(const Task& task, TreeShape shape) {
  const Tree tree = place_in_tree(task.team, shape);
  const Value held = task.steps.spare(tree.self.below);
  if (tree.parent) {
    task.receive(held, *tree.parent);
  } else {
    task.steps.copy(task.source, held);
  }
  send_down(task, tree, [&](const Branch& child) { return held.part(child.below); });
  // In place, the root's share stays in its send buffer, which may be read-only.
  const Range own{task.team.self(), 1};
  if (!task.steps.overlap(task.source.part(own), task.sink.part(own))) {
    task.steps.copy(held.part(own), task.sink.part(own));
  }
}

}  // namespace allfold::schedule
