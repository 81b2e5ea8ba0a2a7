#include "node/algorithms.hpp"
#include "node/pipeline.hpp"
#include "node/short_fold.hpp"

namespace allfold::node {

void fold_by_exchange(Channel& channel, memory::Payload& payload, const Call& call) {
  const Role role = role_in(call.kind, call.root, channel.rank(), channel.ranks());
  const Piece whole{0, payload.units_in(call.send).value()};
  const std::size_t length = piece_length(channel, payload.unit_size(), whole.count);
  const Source source{payload, call.send};
  const Sink sink{payload, call.receive, call.in_place};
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
  const auto fold_part = [&](const Round& round, Piece part, std::size_t offset) {
    const auto operand = [&](int rank) -> const std::byte* {
      if (rank != channel.rank()) return channel.await(round, rank) + offset;
      // Readers have taken our slot's lines, so the input is the nearer copy.
      if (source.view(part) != nullptr || !role.is_read)
        return source.read(part, channel.scratch(1));
      return channel.slot(round, rank) + offset;
    };
    sink.store(part, fold(payload, part.count, role.operands, operand, channel.scratch(),
                          sink.target(part, channel.scratch())));
  };
  // While the result streams out to memory, the input that is copied next can come in.
  const bool reads_ahead = sink.streams() && source.view(whole) != nullptr;
  const auto finish = [&](std::size_t index, const Round& round) {
    if (role.operands == 0) return;
    const Piece piece = whole.part(index, length);
    if (!reads_ahead) return fold_part(round, piece, 0);
    const Piece coming = whole.part(index + 2, length);
    const std::size_t step = std::max<std::size_t>(1, 4096 / payload.unit_size().value());
    for (std::size_t i = 0, parts = piece.parts(step); i < parts; ++i) {
      const Piece ahead = coming.part(i, step);
      for (std::size_t at = 0; at < source.size_of(ahead); at += memory::cache_line)
        __builtin_prefetch(source.view(ahead) + at, 0, 2);
      fold_part(round, piece.part(i, step), i * step * payload.unit_size().value());
    }
  };
  pipeline(channel, whole.parts(length), contribute, finish);
}

}  // namespace allfold::node
