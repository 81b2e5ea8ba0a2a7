#pragma once

#include <vector>

#include "engine/transport.hpp"

namespace allfold::engine {

/// For each rank, the number of its node. Nodes are numbered in the order of their lowest ranks.
/// Collective. Throws `TeamLacksMemory`.
std::vector<int> find_nodes(const Startup& startup);

}  // namespace allfold::engine
