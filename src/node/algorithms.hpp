#pragma once

#include "core/call.hpp"
#include "memory/payload.hpp"
#include "node/channel.hpp"

namespace allfold::node {

/// allreduce, reduce, scan and exscan: each rank folds all that it is owed.
void fold_by_exchange(Channel& channel, memory::Payload& payload, const Call& call);
/// The same four, with the work shared out. A slot must hold a unit for each rank.
void fold_shared_out(Channel& channel, memory::Payload& payload, const Call& call);
/// The same four, through partial folds of neighbouring ranks.
void fold_by_tree(Channel& channel, memory::Payload& payload, const Call& call);
/// allreduce and reduce with an op that commutes, one dimension of the channel's grid at a time.
void fold_on_grid(Channel& channel, memory::Payload& payload, const Call& call);
/// By the rank that reads the most, in that tree.
std::size_t slots_read_in_tree(int ranks);
/// For equal shares that all fit one slot.
void allgather_by_tree(Channel& channel, memory::Payload& payload, const Call& call);
void reduce_scatter(Channel& channel, memory::Payload& payload, const Call& call);

using Fold = void (*)(Channel&, memory::Payload&, const Call&);

/// `size` is that of the message, or of a share.
inline bool may_borrow(const Channel& channel, Bytes size) {
  return size >= least_shared_size && !channel.is_on_device();
}
/// Does the call straight on the ranks' buffers, with the bits of a fold in rank order. If it gives
/// false, which it does on all ranks, the call is still to be done.
bool try_on_borrowed(Channel& channel, memory::Payload& payload, const Call& call,
                     Fold through_ring = nullptr);
/// Likewise, once the root has announced what it sends.
bool try_bcast_on_borrowed(Channel& channel, memory::Payload& payload, const Call& call,
                           Bytes sent);

/// How a mover's receive buffer differs from what was sent to it.
struct Misfit {
  Bytes too_short;
  Bytes too_long;

  /// Notes one block, and gives how much of it to store.
  Bytes admit(const Call& call, Bytes sent, Bytes room) {
    const Bytes common = std::min(sent, room);
    too_short += sent - common;
    too_long += room - common;
    return storable(call, sent, room);
  }
  static Bytes storable(const Call& call, Bytes sent, Bytes room) {
    return call.sizes_must_match && sent != room ? Bytes{} : std::min(sent, room);
  }
};

Misfit bcast(Channel& channel, memory::Payload& payload, const Call& call);
Misfit scatter(Channel& channel, memory::Payload& payload, const Call& call);
/// gather and allgather.
Misfit gather(Channel& channel, memory::Payload& payload, const Call& call);
Misfit alltoall(Channel& channel, memory::Payload& payload, const Call& call);

}  // namespace allfold::node
