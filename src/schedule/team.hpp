#pragma once

#include "schedule/builder.hpp"
#include "schedule/node_map.hpp"

namespace allfold::schedule {

/// Those who run an algorithm: all ranks, or one leader from each node. Members count from 0.
class Team {
 public:
  static Team everyone(int ranks, int rank, int root) { return {nullptr, ranks, rank, root, root}; }

  /// A node's leader is its last rank, except that `root` leads its own.
  static Team leaders(const NodeMap& map, int rank, int root) {
    return {&map, map.nodes(), map.node_of(rank), map.node_of(root), root};
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] int self() const { return self_; }
  [[nodiscard]] int root() const { return root_; }

  [[nodiscard]] int rank_of(int member) const {
    if (map_ == nullptr) return member;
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
  Team(const NodeMap* map, int size, int self, int root, int root_rank)
      : map_{map}, size_{size}, self_{self}, root_{root}, root_rank_{root_rank} {}

  const NodeMap* map_;
  int size_;
  int self_;
  int root_;
  int root_rank_;
};

/// One member's part in an algorithm. Both values span the whole window, and may be the same.
struct Task {
  Builder& steps;
  Team team;
  Value source;
  Value sink;

  void send(Value value, int member) const { steps.send(value, team.rank_of(member)); }
  void receive(Value value, int member) const { steps.receive(value, team.rank_of(member)); }

  /// Receives `member`'s operand, and combines it with `own` into `out`, which it gives.
  [[nodiscard]] Value fold_in(Value own, int member, bool as_left, Value out, Value room) const {
    const Value theirs = steps.overlap(own, out) ? room.holding(own.chunks) : out;
    receive(theirs, member);
    steps.combine(as_left ? theirs : own, as_left ? own : theirs, out);
    return out;
  }
};

}  // namespace allfold::schedule
