#pragma once

#include <string>
#include <vector>

#include "engine/transport.hpp"

namespace allfold::engine {

/// A value for `Startup::host`. The rank matters only to pretend nodes.
std::uint64_t identify_host(const std::string& name, int rank_in_job);

/// For each rank, the number of its node. Nodes are numbered in the order of their lowest ranks.
/// Collective. Throws `TeamLacksMemory`.
std::vector<int> find_nodes(const Startup& startup);

}  // namespace allfold::engine
