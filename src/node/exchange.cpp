#include "node/algorithms.hpp"
#include "node/pipeline.hpp"
#include "node/short_fold.hpp"

namespace allfold::node {

void fold_by_exchange(Channel& channel, memory::Payload& payload, const Call& call) {
  const Role role = role_in(call.kind, call.root, channel.rank(), channel.ranks());
  const Piece whole{0, payload.units_in(call.send).value()};
  const std::size_t length = piece_length(channel, payload.unit_size(), whole.count);
  const Source source{payload, call.send};
  channel.announce(payload.unit_size().times(whole.count));
  const auto contribute = [&](std::size_t index) {
    const Piece piece = whole.part(index, length);
    const Round round = channel.open(payload.unit_size().times(piece.count));
    if (role.is_read) {
      fill(channel, source, piece, channel.claim(round), call.kind == Collective::allreduce);
      channel.publish(round);
    }
    return round;
  };
  const auto finish = [&](std::size_t index, const Round& round) {
    if (role.operands == 0) return;
    const Piece piece = whole.part(index, length);
    const auto operand = [&](int rank) -> const std::byte* {
      if (rank != channel.rank()) return channel.await(round, rank);
      // Readers have taken our slot's lines, so the input is the nearer copy.
      if (source.view(piece) != nullptr || !role.is_read)
        return source.read(piece, channel.scratch(1));
      return channel.slot(round, rank);
    };
    const Sink sink{payload, call.receive};
    sink.store(piece, fold(payload, piece.count, role.operands, operand, channel.scratch(),
                           sink.target(piece, channel.scratch())));
  };
  pipeline(channel, whole.parts(length), contribute, finish);
}

}  // namespace allfold::node
