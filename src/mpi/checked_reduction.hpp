#pragma once

#include "mpi/arguments.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/reduction.hpp"

namespace allfold::mpi {

/// A reduction's arguments, checked. Making one is local, and throws if an argument is bad.
///
/// On an intercommunicator, `call.root` may be MPI_ROOT or MPI_PROC_NULL.
struct CheckedReduction {
  /// `channel` is given if the call is sure to run there.
  CheckedReduction(const ReductionArguments& arguments, const CommunicatorState& comm,
                   const Options& options, const node::Channel* channel = nullptr);

  Reduction reduction;
  Call call;
};

}  // namespace allfold::mpi
