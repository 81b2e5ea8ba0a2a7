#pragma once

#include <optional>

#include "mpi/arguments.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/datatype.hpp"

namespace allfold::mpi {

/// A mover's arguments, checked. Making one is local, and throws if an argument is bad.
///
/// On an intercommunicator, `call.root` may be MPI_ROOT, and the shares are the remote group's.
struct CheckedMove {
  CheckedMove(const MoveArguments& arguments, const CommunicatorState& comm);

  std::optional<Datatype> send_type;  ///< Empty where it is insignificant.
  std::optional<Datatype> receive_type;
  Call call;
  int blocks = 0;  ///< In the buffer that `call.shares` divides; 0 if this rank has none.
};

}  // namespace allfold::mpi
