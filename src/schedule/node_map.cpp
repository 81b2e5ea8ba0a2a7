#include "schedule/node_map.hpp"

#include <algorithm>
#include <numeric>

namespace allfold::schedule {

NodeMap::NodeMap(std::vector<int> nodes)
    : node_of_{std::move(nodes)},
      by_node_(node_of_.size()),
      starts_(std::ranges::max(node_of_) + 2),
      is_consecutive_{std::ranges::is_sorted(node_of_)} {
  for (const int node : node_of_) ++starts_[node + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::vector<int> next = starts_;
  for (int rank = 0; rank < ranks(); ++rank) by_node_[next[node_of(rank)]++] = rank;
}

NodeMap NodeMap::apart(int ranks) {
  std::vector<int> nodes(ranks);
  std::iota(nodes.begin(), nodes.end(), 0);
  return NodeMap{std::move(nodes)};
}

int NodeMap::local_rank(int rank) const {
  const std::span neighbours = ranks_on(node_of(rank));
  return static_cast<int>(std::ranges::lower_bound(neighbours, rank) - neighbours.begin());
}

}  // namespace allfold::schedule
