#pragma once

#include "mpi/network/link.hpp"
#include "mpi/network/window.hpp"
#include "node/channel.hpp"

namespace allfold::mpi {

/// Runs the schedule on every window of a call. `channel` is needed for node steps only.
/// Throws `truncated`, with the link intact, if a mover's receive buffer was too short.
void execute(const schedule::Plan& plan, const schedule::Schedule& schedule, Window& window,
             Link& link, node::Channel* channel);

}  // namespace allfold::mpi
