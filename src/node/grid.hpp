#pragma once

#include <compare>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

struct hwloc_topology;
struct hwloc_bitmap_s;

namespace allfold::node {

/// From this many ranks of a node on, it matters where they are.
inline constexpr int grid_from = 16;

/// The NUMA node and the third-level cache of a rank; -1 if it may run in several. Plain data.
struct Domains {
  int memory = -1;
  int cache = -1;

  friend auto operator<=>(Domains, Domains) = default;
};

Domains domains_of(hwloc_topology* machine, const hwloc_bitmap_s* cores);
/// Of this process, as it was bound when it first asked.
Domains own_domains();

/// As tuning tables hold it.
std::string cpu_name();

/// The ranks of a node, sorted by their domains and laid out in up to three dimensions. Those along
/// the first share a cache, and those along the second their memory.
class Grid {
 public:
  Grid() = default;
  /// Where domains hold different numbers of ranks, a dimension is as long as divides them all.
  Grid(std::span<const Domains> ranks, int own_rank);

  /// Their lengths. None is 1.
  [[nodiscard]] std::span<const int> dimensions() const { return dimensions_; }
  [[nodiscard]] bool is_empty() const { return order_.empty(); }
  [[nodiscard]] int own_position() const { return own_position_; }
  [[nodiscard]] int rank_at(int position) const { return order_[position]; }
  /// By a rank that hears from its neighbours in every dimension twice.
  [[nodiscard]] std::size_t flags_awaited() const;

 private:
  std::vector<int> order_;
  std::vector<int> dimensions_;
  int own_position_ = 0;
};

}  // namespace allfold::node
