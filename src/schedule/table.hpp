#pragma once

#include <optional>

#include "schedule/catalogue.hpp"

namespace allfold::schedule {

/// No choice takes more scratch memory on a rank, unless single units are too large for that.
inline constexpr Bytes scratch_budget{8 << 20};

/// What the choice rests on. It is the same on all ranks.
struct Problem {
  Collective kind;
  int root = 0;
  /// In the message, or in the longest share. It plays no part in gatherv and scatterv.
  Count units;
  Bytes unit_size{1};
  bool commutes = true;
  bool shares_vary = false;
  bool may_use_nodes = true;  ///< Whether a unit fits a node's channel.
  /// For a part of another algorithm: it overrides both the table and the settings.
  std::optional<Algorithm> required;

  friend bool operator==(const Problem&, const Problem&) = default;
};

struct Choice {
  Shape shape;
  Count chunk_length;  ///< In units.
  /// Whether the underlying MPI is known to do this as fast.
  bool mpi_is_level = false;
};

/// What ALLFOLD_ALGORITHM asks for.
struct Override {
  std::optional<Algorithm> algorithm;
  bool is_flat = false;
  std::size_t chunk_bytes = 0;  ///< From a tuning table, with its algorithm. 0 if it names none.

  /// Throws `invalid_setting` for an unknown name.
  static Override named(std::string_view name);
};

/// The table's choice, or `wish` where that algorithm can solve the problem.
Choice choose(const Problem& problem, const NodeMap& map, Override wish = {});

}  // namespace allfold::schedule
