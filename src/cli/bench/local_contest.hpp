#pragma once

#include "cli/bench/contest.hpp"
#include "cli/bench/workload.hpp"

namespace allfold::cli::bench {

std::unique_ptr<Contest> make_local_contest(const Workload& work);

}  // namespace allfold::cli::bench
