#pragma once

#include <mpi.h>

#include <vector>

namespace allfold::mpi {

/// For each rank, the number of its node. Nodes are numbered in the order of their lowest ranks.
/// Collective. Unlike MPI_Comm_split_type, it takes no context id, of which MPICH has few.
std::vector<int> find_nodes(MPI_Comm comm);

/// Whether `holds` is true on every rank. Collective.
bool all_agree(MPI_Comm comm, bool holds);

}  // namespace allfold::mpi
