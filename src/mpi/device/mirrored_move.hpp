#pragma once

#include "mpi/arguments.hpp"
#include "mpi/communicator_state.hpp"

namespace allfold::mpi {

/// Makes the program's own call of a mover in the underlying MPI. Unless that says it is
/// CUDA-aware, it gets a copy in host memory, in the same layout, of each buffer that is on a
/// device.
void forward_move(const MoveArguments& arguments, const Caller& caller,
                  const CommunicatorState& comm);

}  // namespace allfold::mpi
