#pragma once

#include "engine/network/stream_slots.hpp"
#include "engine/team.hpp"
#include "memory/payload.hpp"

namespace allfold::engine {

/// Collective: one short allreduce. `plain` reads this rank's floats, if it has any.
Census take_poll(Team& team, const Call& call, const Terms& terms, const Signature& signature,
                 memory::Payload& plain, const StreamCoder& coder);

}  // namespace allfold::engine
