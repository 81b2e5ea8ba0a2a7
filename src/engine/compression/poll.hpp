#pragma once

#include "engine/team.hpp"
#include "memory/payload.hpp"

namespace allfold::engine {

/// Collective: one short allreduce. `plain` reads this rank's floats, if it has any.
Census take_poll(Team& team, const Call& call, const Terms& terms, const Signature& signature,
                 memory::Payload& plain);

}  // namespace allfold::engine
