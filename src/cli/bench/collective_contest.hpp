#pragma once

#include "allfold/options.hpp"
#include "cli/bench/contest.hpp"
#include "cli/bench/workload.hpp"
#include "core/call.hpp"

namespace allfold::cli::bench {

/// The size is that of one rank's block. The root is rank 0.
std::unique_ptr<Contest> make_collective_contest(Collective kind, const Workload& work,
                                                 const Options& options);

}  // namespace allfold::cli::bench
