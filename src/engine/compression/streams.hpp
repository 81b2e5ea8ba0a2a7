#pragma once

#include "codec/codec.hpp"
#include "engine/network/track.hpp"
#include "engine/signature.hpp"

namespace allfold::engine {

class Team;

/// For a route that compresses. Completes the call, or touches nothing and gives false on all
/// ranks.
bool try_streams(Team& team, const Call& call, const Terms& terms, const Signature& signature,
                 bool polls);

codec::Grid grid_for(const Signature& signature, Scalar scalar);

[[noreturn]] void refuse_compressed_type();

/// The compressed calls of this process so far.
struct Savings {
  std::size_t calls;
  Traffic traffic;
};

/// Starts the count again.
Savings take_savings();

}  // namespace allfold::engine
