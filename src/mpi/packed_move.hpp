#pragma once

#include "mpi/arguments.hpp"
#include "mpi/communicator_state.hpp"

namespace allfold::mpi {

/// Makes a mover's call in the underlying MPI, on host buffers. MPICH 4.0 reports a long message as
/// truncated if one of its fragments ends inside an element of a type with holes and members of
/// several sizes. So there such data goes as MPI_PACKED, which matches whatever the other ranks
/// pass.
void move_natively(const MoveArguments& arguments, const Caller& caller,
                   const CommunicatorState& comm);

}  // namespace allfold::mpi
