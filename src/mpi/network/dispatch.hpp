#pragma once

#include "memory/payload.hpp"
#include "mpi/network/network.hpp"
#include "mpi/route.hpp"
#include "node/channel.hpp"

namespace allfold::mpi {

/// Plans a call and runs it. `channel` is null if this rank's node shares no memory.
Route perform_on(Network& network, node::Channel* channel, memory::Payload& payload, Call call,
                 bool may_forward);

}  // namespace allfold::mpi
