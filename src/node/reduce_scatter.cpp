#include "node/algorithms.hpp"
#include "node/pipeline.hpp"

namespace allfold::node {

// In each round, a rank's slot holds the next piece of every other rank's share.
//
// In place, piece i of the result overwrites pieces up to i of the shares, which have been read. It
// may overlap this rank's own operand, so it is combined in scratch memory.
void reduce_scatter(Channel& channel, memory::Payload& payload, const Call& call) {
  const int self = channel.rank();
  const int ranks = channel.ranks();
  const std::size_t unit = payload.unit_size().value();
  const auto units_of = [&](int rank) { return payload.units_in(call.send_block(rank)).value(); };
  const std::size_t own_units = payload.units_in(call.receive).value();
  Piece longest{0, own_units};
  for (int rank = 0; call.shares_vary && rank < ranks; ++rank)
    longest.count = std::max(longest.count, units_of(rank));
  const std::size_t length = piece_length(channel, payload.unit_size(), longest.count, ranks - 1);
  const auto place = [&](int owner, int reader, Piece piece) {
    return static_cast<std::size_t>(reader - (reader > owner ? 1 : 0)) * piece.count * unit;
  };

  channel.announce(payload.unit_size().times(longest.count));
  const auto contribute = [&](std::size_t index) {
    const Piece piece = longest.part(index, length);
    const Round round = channel.open(Bytes{piece.count * unit * (ranks - 1)});
    std::byte* slot = channel.claim(round);
    for (int rank = 0; rank < ranks; ++rank) {
      if (rank == self) continue;
      fill(channel, {payload, call.send_block(rank)},
           call.shares_vary ? piece.before(units_of(rank)) : piece, slot + place(self, rank, piece),
           true);
    }
    channel.publish(round);
    return round;
  };
  const auto finish = [&](std::size_t index, const Round& round) {
    const Piece piece = longest.part(index, length);
    const Piece own = piece.before(own_units);
    if (own.count == 0) return;
    const Source source{payload, call.send_block(self)};
    const Sink sink{payload, call.receive};
    const auto operand = [&](int rank) -> const std::byte* {
      return rank == self ? source.read(own, channel.scratch(1))
                          : channel.await(round, rank) + place(rank, self, piece);
    };
    std::byte* out = call.in_place ? channel.scratch() : sink.target(own, channel.scratch());
    sink.store(own, fold(payload, own.count, ranks, operand, channel.scratch(), out));
  };
  pipeline(channel, longest.parts(length), contribute, finish);
}

}  // namespace allfold::node
