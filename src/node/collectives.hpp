#pragma once

#include "memory/payload.hpp"
#include "node/channel.hpp"

/// Collectives among two or more ranks of one node. Arguments are already checked, and operands are
/// combined in rank order. For a call in place, `send` and `receive` are the same buffer.
namespace allfold::node {

/// Whether the channel's slots are large enough for the payload's units.
inline bool carries(const Channel& channel, const memory::Payload& payload) {
  return payload.unit_size() <= channel.max_slot_size();
}

void allreduce(Channel& channel, memory::Payload& payload, const ConstBuffer& send,
               const Buffer& receive);

}  // namespace allfold::node
