#pragma once

#include "allfold/options.hpp"
#include "cli/bench/contest.hpp"
#include "cli/bench/workload.hpp"
#include "core/call.hpp"

namespace allfold::cli::bench {

/// Makes a side's call in place of the MPI or the C++ API. In a bcast, `in` and `out` are the same.
using SideCall = std::function<void(Side side, void* in, void* out, int count)>;

/// The size is that of one rank's block. The root is rank 0.
std::unique_ptr<Contest> make_collective_contest(Collective kind, const Workload& work,
                                                 const Options& options,
                                                 SideCall replacement = nullptr);

/// An allreduce in place. Allfold's side has memory from MPI_Alloc_mem if `is_shared`.
std::unique_ptr<Contest> make_in_place_contest(const Workload& work, bool is_shared);

/// A call by MPI's name, with rank 0 as the root. A bcast uses `out` alone.
int call_mpi(Collective kind, const Workload& work, MPI_Comm comm, const void* in, void* out,
             int count, Side side = Side::mpi);

}  // namespace allfold::cli::bench
