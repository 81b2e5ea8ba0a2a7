#pragma once

#include "schedule/team.hpp"

namespace allfold::schedule {

using Pattern = void (*)(const Task&);

// doubling.cpp
void allreduce_by_doubling(const Task& task);
void allgather_by_doubling(const Task& task);

// halving.cpp
void allreduce_by_halving(const Task& task);
void reduce_by_halving(const Task& task);
void bcast_by_halving(const Task& task);
void reduce_scatter_by_halving(const Task& task);

// ring.cpp
void allreduce_by_ring(const Task& task);
void reduce_scatter_by_ring(const Task& task);
void allgather_by_ring(const Task& task);

// trees.cpp
enum class TreeShape : std::uint8_t { binomial, four_nomial, binary, chain };
void reduce_by_tree(const Task& task, TreeShape shape);
void bcast_by_tree(const Task& task, TreeShape shape);
void gather_by_tree(const Task& task, TreeShape shape);
void scatter_by_tree(const Task& task, TreeShape shape);

// scan.cpp
void scan_by_doubling(const Task& task);
void exscan_by_doubling(const Task& task);
void scan_by_chain(const Task& task);
void exscan_by_chain(const Task& task);

// direct.cpp
void reduce_scatter_directly(const Task& task);
void gather_directly(const Task& task);
void scatter_directly(const Task& task);

/// Node step, leader step, node step. `everyone` is the task among all ranks. For scan as well as
/// for exscan, `among_leaders` is an exscan.
void through_leaders(Collective kind, const Task& everyone, const NodeMap& map,
                     Pattern among_leaders);

}  // namespace allfold::schedule
