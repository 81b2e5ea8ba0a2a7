#pragma once

#include <mpi.h>

#include <vector>

#include "mpi/agreement.hpp"

namespace allfold::mpi {

/// For each rank, the number of its node. Nodes are numbered in the order of their lowest ranks.
/// Collective. Unlike MPI_Comm_split_type, it takes no context id, of which MPICH has few. Throws
/// `TeamLacksMemory`.
std::vector<int> find_nodes(MPI_Comm comm);

}  // namespace allfold::mpi
