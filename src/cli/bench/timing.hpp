#pragma once

#include <chrono>

#include "cli/bench/contest.hpp"
#include "core/function_ref.hpp"

namespace allfold::cli::bench {

struct Timing {
  double mpi_seconds;
  double allfold_seconds;
  double ratio;  ///< The median over pairs of neighbouring samples, so a drifting machine cancels.
};

/// Times both sides in turn for about `budget`, and checks every result. A sample is the mean time
/// of a call on the slowest rank; the times are medians of samples. Collective.
Timing time_contest(Contest& contest, std::string_view label, std::chrono::duration<double> budget);

/// The median seconds of a call that needs no other rank.
double time_alone(FunctionRef<void()> call);

}  // namespace allfold::cli::bench
