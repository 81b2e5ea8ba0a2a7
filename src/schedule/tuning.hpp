#pragma once

#include <string>
#include <vector>

#include "schedule/table.hpp"

/// The table that `allfold tune` writes. docs/formats.md has its format.
namespace allfold::schedule {

inline constexpr std::size_t longest_tuning_text = 1 << 20;

/// How one collective departs from the default, where a rank's block has `least` to `most` bytes.
struct Rule {
  Collective kind;
  std::size_t least;
  std::size_t most;
  Override wish;
  bool forwards = false;
  std::optional<bool> compresses;
};

/// What a table was measured with.
struct Origin {
  std::string allfold;
  std::string mpi;
  std::string cpu;
};

struct Tuning {
  Origin origin;
  int ranks = 0;
  int nodes = 0;
  std::vector<Rule> rules;  ///< In order of collective and size. They do not overlap.

  /// Null if no rule covers the size.
  [[nodiscard]] const Rule* rule_for(Collective kind, Bytes block) const;
  /// For `choose`, which drops a wish that cannot solve the problem.
  [[nodiscard]] Override wish_for(const Problem& problem) const;
};

/// Trusts nothing in `text`. Throws `invalid_setting` with the line and the cause.
Tuning parse_tuning(std::string_view text);

std::string to_text(const Tuning& tuning);

/// Throws `invalid_setting` if the table is for another MPI or CPU.
void require_origin(const Origin& table, const Origin& here);

}  // namespace allfold::schedule
