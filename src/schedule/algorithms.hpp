#pragma once

#include "core/function_ref.hpp"
#include "schedule/members.hpp"

namespace allfold::schedule {

using Pattern = void (*)(const Part&);

// doubling.cpp
void allreduce_by_doubling(const Part& part);
/// Each member starts with its own part, and doubles what it holds in every step. In a cube it
/// trades with a partner, and otherwise takes the run after its own. Member `complete` has it all.
void spread_to_all(const Part& part, FunctionRef<Value(Range)> held_by, int complete);
void allgather_by_doubling(const Part& part);

// halving.cpp
void allreduce_by_halving(const Part& part);
void reduce_by_halving(const Part& part);
void bcast_by_halving(const Part& part);
void reduce_scatter_by_halving(const Part& part);

// ring.cpp
void allreduce_by_ring(const Part& part);
void reduce_scatter_by_ring(const Part& part);
void allgather_by_ring(const Part& part);

// trees.cpp
enum class TreeShape : std::uint8_t { binomial, four_nomial, binary, chain };
void reduce_by_tree(const Part& part, TreeShape shape);
void bcast_by_tree(const Part& part, TreeShape shape);
/// Scatters the chunks down a tree, and spreads them to all.
void bcast_in_parts(const Part& part);
void gather_by_tree(const Part& part, TreeShape shape);
void scatter_by_tree(const Part& part, TreeShape shape);

// scan.cpp
void scan_by_doubling(const Part& part);
void exscan_by_doubling(const Part& part);
void scan_by_chain(const Part& part);
void exscan_by_chain(const Part& part);

// direct.cpp
void reduce_scatter_directly(const Part& part);
void gather_directly(const Part& part);
void scatter_directly(const Part& part);
void alltoall_directly(const Part& part);

/// Node step, leader step, node step. `everyone` is the part among all ranks. For scan as well as
/// for exscan, `among_leaders` is an exscan.
void through_leaders(Collective kind, const Part& everyone, const NodeMap& map,
                     Pattern among_leaders);

}  // namespace allfold::schedule
