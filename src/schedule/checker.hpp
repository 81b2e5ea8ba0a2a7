#pragma once

#include <optional>
#include <string>

#include "schedule/node_map.hpp"
#include "schedule/step.hpp"

namespace allfold::schedule {

/// What a set of schedules is meant to do in one window.
struct Claim {
  Collective kind;
  int root = 0;
  int chunks = 1;
  bool keeps_order = true;
  /// Whether an op that commutes is folded node by node, and not rank by rank.
  bool is_hierarchical = false;
  /// Whether a combine may encode from the input and decode to the output.
  bool is_fused = false;
};

struct Participant {
  Schedule schedule;
  Access access;
};

enum class Flaw : std::uint8_t {
  deadlock,      ///< Even if every send waits for its receive, none may occur.
  mismatch,      ///< The two ends of a transfer, or the ranks of a node, disagree.
  race,          ///< A step touches memory that a transfer is still using.
  access,        ///< A step reaches what it must not, or in the wrong form.
  lost_data,     ///< A step reads what was never written or has been overwritten.
  miscounted,    ///< A contribution is missing or counted twice.
  out_of_order,  ///< Operands are swapped.
  divergent,     ///< The ranks of an allreduce compute different expressions.
};

struct Finding {
  Flaw flaw;
  std::string text;
};

/// Runs all ranks' schedules on symbols in place of data, and gives the first flaw that it meets.
std::optional<Finding> find_flaw(const Claim& claim, const NodeMap& map,
                                 const std::vector<Participant>& participants);

}  // namespace allfold::schedule
