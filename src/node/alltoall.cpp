#include <cstring>

#include "node/algorithms.hpp"
#include "node/pipeline.hpp"

namespace allfold::node {
namespace {

/// In each round, a rank's slot has a cell for every other rank, with the next piece of its share.
/// In place, a piece has been published before the one that replaces it is stored.
class Alltoall {
 public:
  Alltoall(Channel& channel, memory::Payload& payload, const Call& call)
      : channel_{channel}, payload_{payload}, call_{call} {}

  Misfit run() {
    Piece rest{0, call_.send_block(self_).size().value()};
    if (call_.shares_vary) {
      rest = start_without_sizes();
      if (rest.count == 0) return misfit_;
    } else {
      channel_.announce(Bytes{rest.count});
      misfit_.admit(call_, Bytes{rest.count}, call_.receive_block(self_).size());
    }
    const std::size_t length = piece_length(channel_, Bytes{1}, rest.count, peers_);
    pipeline(
        channel_, rest.parts(length),
        [&](std::size_t index) { return contribute(rest.part(index, length)); },
        [&](std::size_t index, const Round& round) { collect(rest.part(index, length), round); });
    return misfit_;
  }

 private:
  /// Ranks start at different peers, so that they do not all read one slot at once.
  [[nodiscard]] int peer(std::size_t turn) const {
    const int rank = self_ + 1 + static_cast<int>(turn);
    return rank < channel_.ranks() ? rank : rank - channel_.ranks();
  }
  static std::size_t cell_of(int owner, int reader) { return reader - (reader > owner ? 1 : 0); }

  /// What each peer sends to this rank, in a `v` form.
  [[nodiscard]] Bytes* sizes() const { return reinterpret_cast<Bytes*>(channel_.scratch(1)); }

  /// Nobody knows the longest share, which sets the rounds. So in the first, each rank announces
  /// its own longest, and a cell holds its share's size and as much of it as fits. Gives the rest.
  Piece start_without_sizes() {
    const std::size_t cell =
        std::max<std::size_t>(Channel::inline_size.value() / peers_ / 8 * 8, memory::cache_line);
    const Piece head{0, cell - sizeof(Bytes)};
    Bytes longest;
    const Round round = channel_.open(Bytes{cell * peers_});
    std::byte* slot = channel_.claim(round);
    for (std::size_t turn = 0; turn < peers_; ++turn) {
      const ConstBuffer share = call_.send_block(peer(turn));
      const Bytes size = share.size();
      std::byte* own = slot + cell_of(self_, peer(turn)) * cell;
      std::memcpy(own, &size, sizeof size);
      Source{payload_, share}.encode(head.before(size.value()), own + sizeof size);
      longest = std::max(longest, size);
    }
    channel_.announce(longest);
    channel_.publish(round);
    const std::size_t own = call_.send_block(self_).size().value();
    const std::size_t step = channel_.longest_piece();
    for (std::size_t done = 0; done < own; done += step) keep(Piece{done, step}.before(own));
    for (std::size_t turn = 0; turn < peers_; ++turn) {
      const int rank = peer(turn);
      longest = std::max(longest, channel_.await_size(round.number, rank, rank));
      const std::byte* theirs = channel_.slot(round, rank) + cell_of(rank, self_) * cell;
      Bytes sent;
      std::memcpy(&sent, theirs, sizeof sent);
      const Buffer share = call_.receive_block(rank);
      sizes()[rank] = misfit_.admit(call_, sent, share.size());
      Sink{payload_, share}.store(head.before(sizes()[rank].value()), theirs + sizeof sent);
    }
    channel_.release(round);
    return {head.count, longest.value() - std::min(longest.value(), head.count)};
  }

  /// Copies a piece of this rank's own share.
  void keep(Piece piece) {
    if (call_.in_place) return;
    const Source source{payload_, call_.send_block(self_)};
    Sink{payload_, call_.receive_block(self_)}.store(piece, source.read(piece, channel_.scratch()));
  }

  Round contribute(Piece piece) {
    const Round round = channel_.open(Bytes{piece.count * peers_});
    std::byte* slot = channel_.claim(round);
    for (std::size_t turn = 0; turn < peers_; ++turn) {
      const ConstBuffer share = call_.send_block(peer(turn));
      fill(channel_, {payload_, share}, piece.before(share.size().value()),
           slot + cell_of(self_, peer(turn)) * piece.count, true);
    }
    channel_.publish(round);
    return round;
  }

  void collect(Piece piece, const Round& round) {
    if (!call_.shares_vary) keep(piece);
    for (std::size_t turn = 0; turn < peers_; ++turn) {
      const int rank = peer(turn);
      const Piece kept = call_.shares_vary ? piece.before(sizes()[rank].value()) : piece;
      if (kept.count == 0) continue;
      call_.shares_vary ? void(channel_.await_size(round.number, rank, rank))
                        : void(channel_.await(round, rank));
      Sink{payload_, call_.receive_block(rank)}.store(
          kept, channel_.slot(round, rank) + cell_of(rank, self_) * piece.count);
    }
  }

  Channel& channel_;
  memory::Payload& payload_;
  const Call& call_;
  int self_ = channel_.rank();
  std::size_t peers_ = channel_.ranks() - 1;
  Misfit misfit_;
};

}  // namespace

Misfit alltoall(Channel& channel, memory::Payload& payload, const Call& call) {
  return Alltoall{channel, payload, call}.run();
}

}  // namespace allfold::node
