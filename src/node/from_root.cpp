// bcast and scatter. The root announces the sizes and the others follow, as programs often give a
// receive count that is larger than what is sent.
#include <cstring>

#include "memory/copy_payload.hpp"
#include "node/algorithms.hpp"
#include "node/pipeline.hpp"

namespace allfold::node {
namespace {

struct Sizes {
  Bytes own;      ///< What the root sends to this rank.
  Bytes longest;  ///< The most that it sends to any, which sets the rounds.
};

/// Opens and releases a round for each piece of `size` bytes, and calls `visit` in between.
template <class Visit>
void for_each_round(Channel& channel, Bytes size, const Visit& visit) {
  const Piece whole{0, size.value()};
  const std::size_t length = piece_length(channel, Bytes{1}, whole.count);
  for (std::size_t index = 0, pieces = whole.parts(length); index < pieces; ++index) {
    const Piece piece = whole.part(index, length);
    const Round round = channel.open(Bytes{piece.count});
    visit(piece, round);
    channel.release(round);
  }
}

Misfit receive_from_root(Channel& channel, memory::Payload& payload, const Call& call, int owner,
                         Sizes sizes) {
  Misfit misfit;
  const Bytes kept = misfit.admit(call, sizes.own, call.receive.size());
  const Sink sink{payload, call.receive};
  for_each_round(channel, sizes.longest, [&](Piece piece, const Round& round) {
    if (piece.first >= kept.value()) return;
    channel.await_size(round.number, call.root, owner);
    sink.store(piece.before(kept.value()), channel.slot(round, owner));
  });
  return misfit;
}

/// The root of a scatterv tells each rank its sizes, in a round of their own.
Sizes share_sizes(Channel& channel, const Call& call) {
  Sizes sizes;
  const Round round =
      channel.open(Bytes{});  // So its slots are beside the flags, even on a device.
  if (channel.rank() == call.root) {
    for (int rank = 0; rank < channel.ranks(); ++rank) {
      if (rank != call.root) sizes.longest = std::max(sizes.longest, call.send_block(rank).size());
    }
    channel.claim(round);
    for (int rank = 0; rank < channel.ranks(); ++rank) {
      sizes.own = call.send_block(rank).size();
      std::memcpy(channel.slot(round, rank), &sizes, sizeof sizes);
      channel.deliver(round, rank);
    }
  } else {
    channel.await_size(round.number, call.root, channel.rank());
    std::memcpy(&sizes, channel.slot(round, channel.rank()), sizeof sizes);
  }
  channel.release(round);
  return sizes;
}

}  // namespace

Misfit bcast(Channel& channel, memory::Payload& payload, const Call& call) {
  if (channel.rank() != call.root) {
    const Bytes sent = channel.await_size(channel.next_round(), call.root, call.root);
    if (!try_bcast_on_borrowed(channel, payload, call, sent))
      return receive_from_root(channel, payload, call, call.root, {sent, sent});
    Misfit misfit;
    return misfit.admit(call, sent, call.receive.size()), misfit;
  }
  channel.announce(call.send.size());
  if (try_bcast_on_borrowed(channel, payload, call, call.send.size())) return {};
  const Source source{payload, call.send};
  for_each_round(channel, call.send.size(), [&](Piece piece, const Round& round) {
    fill(channel, source, piece, channel.claim(round), false);
    channel.publish(round);
  });
  return {};
}

Misfit scatter(Channel& channel, memory::Payload& payload, const Call& call) {
  const int self = channel.rank();
  if (self != call.root) {
    if (call.shares_vary)
      return receive_from_root(channel, payload, call, self, share_sizes(channel, call));
    const Bytes sent = channel.await_size(channel.next_round(), call.root, self);
    return receive_from_root(channel, payload, call, self, {sent, sent});
  }
  const ConstBuffer own = call.send_block(self);
  const Bytes longest = call.shares_vary ? share_sizes(channel, call).longest : own.size();
  channel.announce(longest);
  for_each_round(channel, longest, [&](Piece piece, const Round& round) {
    channel.claim(round);
    for (int rank = 0; rank < channel.ranks(); ++rank) {
      const ConstBuffer block = call.send_block(rank);
      if (rank == self || piece.first >= block.size().value()) continue;
      fill(channel, {payload, block}, piece.before(block.size().value()), channel.slot(round, rank),
           false);
      channel.deliver(round, rank);
    }
  });
  if (!call.in_place)
    memory::copy_payload(payload, own, call.receive,
                         {channel.scratch(), channel.max_slot_size().value()});
  return {};
}

}  // namespace allfold::node
