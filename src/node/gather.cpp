#include "node/algorithms.hpp"
#include "node/pipeline.hpp"

namespace allfold::node {
namespace {

/// In each round, every sender publishes the same piece of its own block, as far as that reaches.
class Gather {
 public:
  Gather(Channel& channel, memory::Payload& payload, const Call& call)
      : channel_{channel}, payload_{payload}, call_{call} {}

  Misfit run() {
    Bytes longest = receives_ ? longest_block() : call_.send.size();
    Piece rest{0, longest.value()};
    channel_.announce(call_.send.size());
    if (call_.kind == Collective::gather && call_.shares_vary) {
      longest = start_without_sizes(longest);
      if (longest <= Channel::inline_size) return misfit_;
      rest = {Channel::inline_size.value(), (longest - Channel::inline_size).value()};
    }
    const std::size_t length = piece_length(channel_, Bytes{1}, rest.count);
    pipeline(
        channel_, rest.parts(length),
        [&](std::size_t index) { return contribute(rest.part(index, length)); },
        [&](std::size_t index, const Round& round) { collect(rest.part(index, length), round); });
    return misfit_;
  }

 private:
  [[nodiscard]] Bytes longest_block() const {
    return call_.receive_shares.longest() * call_.receive.layout->size();
  }

  /// Only the root of a gatherv knows how many rounds there will be. It announces the longest block
  /// while the others already send what fits beside their flags.
  Bytes start_without_sizes(Bytes longest) {
    const Piece head{0, Channel::inline_size.value()};
    const Round round = contribute(head);
    if (receives_) {
      channel_.announce(longest);
      channel_.claim(round);
      channel_.publish(round);
      collect(head, round);
    } else {
      longest = channel_.await_size(round.number, call_.root, call_.root);
    }
    channel_.release(round);
    return longest;
  }

  Round contribute(Piece piece) {
    const Round round = channel_.open(Bytes{piece.count});
    if (sends_) {
      fill(channel_, source_, piece.before(call_.send.size().value()), channel_.claim(round),
           call_.kind == Collective::allgather);
      channel_.publish(round);
    }
    return round;
  }

  void collect(Piece piece, const Round& round) {
    if (!receives_) return;
    if (const Piece own = piece.before(call_.send.size().value()); !call_.in_place) {
      Sink{payload_, call_.receive_block(self_)}.store(own, source_.read(own, channel_.scratch()));
    }
    for (int rank = 0; rank < channel_.ranks(); ++rank) {
      if (rank == self_) continue;
      const Buffer block = call_.receive_block(rank);
      const Sink sink{payload_, block};
      const Bytes sent = channel_.await_size(round.number, rank, rank);
      if (sent != block.size() && piece.first == 0) note_difference(rank, sent, block.size());
      sink.store(piece.before(Misfit::storable(call_, sent, block.size()).value()),
                 channel_.slot(round, rank));
    }
  }

  void note_difference(int rank, Bytes sent, Bytes room) {
    const bool rounds_agree = call_.shares_vary || (call_.kind == Collective::gather &&
                                                    channel_.is_inline(std::max(sent, room)));
    if (!rounds_agree) channel_.refuse_size(rank, sent, room);
    misfit_.admit(call_, sent, room);
  }

  Channel& channel_;
  memory::Payload& payload_;
  const Call& call_;
  int self_ = channel_.rank();
  bool sends_ = call_.kind == Collective::allgather || self_ != call_.root;
  bool receives_ = call_.kind == Collective::allgather || self_ == call_.root;
  Source source_{payload_, call_.send};
  Misfit misfit_;
};

}  // namespace

Misfit gather(Channel& channel, memory::Payload& payload, const Call& call) {
  return Gather{channel, payload, call}.run();
}

}  // namespace allfold::node
