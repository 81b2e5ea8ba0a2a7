#pragma once

#include "mpi/network/link.hpp"
#include "mpi/network/transfers.hpp"
#include "node/channel.hpp"

namespace allfold::mpi {

/// Runs the schedule on every window of a call. `channel` is needed for node steps only.
/// A mover's receive buffer of the wrong size throws as `Misfits` says.
void execute(const schedule::Plan& plan, const schedule::Schedule& schedule, Window& window,
             Link& link, node::Channel* channel);

/// The same with slots that hold `coder`'s streams, for a schedule from `build_compressed`. Several
/// windows run at once, so that some are coded while others travel.
Traffic execute(const schedule::Plan& plan, const schedule::Schedule& schedule, Window& window,
                Link& link, const StreamCoder& coder);

}  // namespace allfold::mpi
