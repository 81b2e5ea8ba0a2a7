#pragma once

#include "core/call.hpp"
#include "memory/payload.hpp"
#include "node/pipeline.hpp"

namespace allfold::node {

/// Whether the channel's slots are large enough for the payload's units.
inline bool carries(const Channel& channel, const memory::Payload& payload, Collective kind) {
  if (kind != Collective::reduce_scatter) return payload.unit_size() <= channel.max_slot_size();
  return payload.unit_size() <= share_room(channel, channel.ranks());
}

/// Whether a reduction of `size` bytes may have a payload that `folds_at_once`.
bool may_fold_at_once(const Channel& channel, Collective kind, Bytes size);

/// Runs a collective among the two or more ranks of a channel that carries it. Operands are
/// combined in rank order. A receive buffer of the wrong size leaves the channel intact: it throws
/// `truncated` if too short, and `mismatch` if too long where sizes must match.
void perform(Channel& channel, memory::Payload& payload, const Call& call);

}  // namespace allfold::node
