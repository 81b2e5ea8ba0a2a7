#pragma once

#include "schedule/builder.hpp"
#include "schedule/node_map.hpp"

namespace allfold::schedule {

/// Those who run an algorithm: all ranks, one leader from each node, or one node's ranks. Members
/// count from 0.
class Members {
 public:
  static Members everyone(int ranks, int rank, int root) {
    return {nullptr, ranks, rank, root, root};
  }

  /// A node's leader is its last rank, except that `root` leads its own.
  static Members leaders(const NodeMap& map, int rank, int root) {
    return {&map, map.nodes(), map.node_of(rank), map.node_of(root), root};
  }

  static Members of_node(const NodeMap& map, int rank, int local_root) {
    const std::span ranks = map.ranks_on(map.node_of(rank));
    Members node{nullptr, static_cast<int>(ranks.size()), map.local_rank(rank), local_root, 0};
    node.listed_ = ranks;
    return node;
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] int self() const { return self_; }
  [[nodiscard]] int root() const { return root_; }

  [[nodiscard]] int rank_of(int member) const {
    if (map_ == nullptr) return listed_.empty() ? member : listed_[member];
    return member == root_ ? root_rank_ : map_->ranks_on(member).back();
  }

  /// The member `distance` places on, around the ring.
  [[nodiscard]] int after(int distance) const {
    return ((self_ + distance) % size_ + size_) % size_;
  }

  /// The ranks for which these members speak. Nodes must hold consecutive ranks.
  [[nodiscard]] Range shares_of(Range members) const {
    if (map_ == nullptr) return members;
    const int first = map_->ranks_on(members.first).front();
    return {first, map_->ranks_on(members.end() - 1).back() + 1 - first};
  }

 private:
  Members(const NodeMap* map, int size, int self, int root, int root_rank)
      : map_{map}, size_{size}, self_{self}, root_{root}, root_rank_{root_rank} {}

  const NodeMap* map_;
  std::span<const int> listed_;
  int size_;
  int self_;
  int root_;
  int root_rank_;
};

/// One member's part in an algorithm. Both values span the whole window, and may be the same.
struct Part {
  Builder& steps;
  Members members;
  Value source;
  Value sink;

  void send(Value value, int member) const { steps.send(value, members.rank_of(member)); }
  void receive(Value value, int member) const { steps.receive(value, members.rank_of(member)); }

  /// Receives `member`'s operand, and combines it with `own` into `out`, which it gives.
  [[nodiscard]] Value fold_in(Value own, int member, bool as_left, Value out, Value room) const {
    const Value theirs = steps.overlap(own, out) ? room.holding(own.chunks) : out;
    receive(theirs, member);
    steps.combine(as_left ? theirs : own, as_left ? own : theirs, out);
    return out;
  }
};

}  // namespace allfold::schedule
