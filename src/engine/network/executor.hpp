#pragma once

#include "engine/network/track.hpp"
#include "engine/team.hpp"

namespace allfold::engine {

/// Runs the schedule on every window of a call. A mover's receive buffer of the wrong size throws
/// as `Misfits` says.
void execute(Team& team, const schedule::Choice& choice, const schedule::Schedule& schedule,
             Cursor& cursor);

/// The same with slots that hold `coder`'s streams. Several windows run at once, so that some are
/// coded while others travel.
Traffic execute(Team& team, const schedule::Choice& choice, Cursor& cursor,
                const StreamCoder& coder);

}  // namespace allfold::engine
