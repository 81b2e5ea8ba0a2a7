#pragma once

#include "core/call.hpp"
#include "memory/payload.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/route.hpp"

namespace allfold::mpi {

/// Serves a call that one channel cannot carry, or touches nothing and says why not.
inline Route perform_across_nodes(CommunicatorState& /*state*/, memory::Payload& /*payload*/,
                                  const Call& /*call*/, bool /*may_forward*/) {
  return Route::no_resources;
}

}  // namespace allfold::mpi
