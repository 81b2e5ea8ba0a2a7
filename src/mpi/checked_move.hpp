#pragma once

#include <optional>

#include "mpi/arguments.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/datatype.hpp"

namespace allfold::mpi {

/// A mover's arguments on an intracommunicator, checked. Making one is local, and throws if an
/// argument is bad.
struct CheckedMove {
  CheckedMove(const MoveArguments& arguments, const CommunicatorState& comm);

  std::optional<Datatype> send_type;  ///< Empty where it is insignificant.
  std::optional<Datatype> receive_type;
  Call call;
};

}  // namespace allfold::mpi
