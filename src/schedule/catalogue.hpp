#pragma once

#include <array>
#include <span>
#include <string_view>

#include "schedule/algorithms.hpp"

namespace allfold::schedule {

enum class Algorithm : std::uint8_t {
  recursive_doubling,
  halving_doubling,
  ring,
  binomial_tree,
  pipelined_tree,
  direct,
  knomial_tree,
};

inline constexpr auto algorithm_names =
    std::to_array<std::string_view>({"recursive_doubling", "halving_doubling", "ring",
                                     "binomial_tree", "pipelined_tree", "direct", "knomial_tree"});

/// How a window is cut.
enum class Cut : std::uint8_t {
  whole,       ///< One chunk.
  pipeline,    ///< A few chunks, which follow each other.
  per_member,  ///< Up to two chunks for each member of the members.
  per_share,   ///< One chunk for each rank.
};

/// One algorithm for one collective.
struct Recipe {
  Collective kind;
  Algorithm algorithm;
  Cut cut;
  Pattern flat;
  Pattern among_leaders;  ///< Null if there is no hierarchical form.
  int fixed_slots;        ///< With the next, a bound on the slots that the patterns take.
  int slots_per_chunk;
  bool keeps_order = true;
  bool is_allreduce =
      false;  ///< A reduce_scatter with slots for all shares, which leaders allreduce.
};

std::span<const Recipe> recipes();

/// All that the ranks' schedules for a call depend on, apart from the node map and their `Access`.
struct Shape {
  const Recipe* recipe = nullptr;
  bool is_hierarchical = false;
  int chunks = 1;
  int root = 0;
  /// Whether chunks travel compressed. Each step then has a single chunk, whose size is not known
  /// in advance, and the ranks of a node send messages too.
  bool has_streams = false;

  /// The most slots that any rank takes.
  [[nodiscard]] int slot_bound() const;

  friend bool operator==(const Shape&, const Shape&) = default;
};

/// Whether the recipe can go through node leaders on this map.
bool has_hierarchical_form(const Recipe& recipe, const NodeMap& map);

/// Whether the shape folds operands in rank order.
bool keeps_order(const Shape& shape, const NodeMap& map);

/// The steps of `rank`. A pure function.
Schedule build(const Shape& shape, const NodeMap& map, int rank, Access access);

}  // namespace allfold::schedule
