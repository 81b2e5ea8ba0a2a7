#pragma once

#include "cli/arguments.hpp"
#include "cli/world.hpp"

namespace allfold::cli {

/// What the command's part for one MPI exports. Each starts MPI, and gives the exit status.
struct OnRanks {
  int (*run)(FunctionRef<void(World&)> job);
  int (*bench)(const BenchOptions& options);
  int (*tune)(const TuneOptions& options);
};

inline constexpr const char* on_ranks_symbol = "allfold_on_ranks";

}  // namespace allfold::cli
