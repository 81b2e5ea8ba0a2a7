#pragma once

#include "mpi/communicator_state.hpp"
#include "mpi/network/dispatch.hpp"

namespace allfold::mpi {

/// Serves a call that one channel cannot carry, or touches nothing and says why not. All ranks get
/// the same answer. Unless `may_forward`, only an MPI that is out of contexts makes it decline.
inline Route perform_across_nodes(CommunicatorState& state, memory::Payload& payload,
                                  const Call& call, bool may_forward) {
  return perform_on(state.network(), state.node_channel(), payload, call, may_forward);
}

}  // namespace allfold::mpi
