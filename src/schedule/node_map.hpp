#pragma once

#include <span>
#include <vector>

namespace allfold::schedule {

/// Which ranks share memory.
class NodeMap {
 public:
  /// `nodes` gives each rank's node. Nodes are numbered in the order of their lowest ranks.
  explicit NodeMap(std::vector<int> nodes);

  /// Every rank on a node of its own.
  static NodeMap apart(int ranks);

  [[nodiscard]] int ranks() const { return static_cast<int>(node_of_.size()); }
  [[nodiscard]] int nodes() const { return static_cast<int>(starts_.size()) - 1; }
  [[nodiscard]] int node_of(int rank) const { return node_of_[rank]; }

  /// In rising order.
  [[nodiscard]] std::span<const int> ranks_on(int node) const {
    return std::span{by_node_}.subspan(starts_[node], starts_[node + 1] - starts_[node]);
  }

  /// The number of `rank` among those of its node.
  [[nodiscard]] int local_rank(int rank) const;

  /// The number of `rank` when ranks are listed node by node.
  [[nodiscard]] int position(int rank) const { return starts_[node_of(rank)] + local_rank(rank); }

  /// Whether that list is in rank order.
  [[nodiscard]] bool is_consecutive() const { return is_consecutive_; }

 private:
  std::vector<int> node_of_;
  std::vector<int> by_node_;
  std::vector<int> starts_;
  bool is_consecutive_;
};

}  // namespace allfold::schedule
