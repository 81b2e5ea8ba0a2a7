// Along each dimension in turn, neighbours divide what they hold, and each folds its part within
// its own slot. Then they collect the parts in the opposite order. So most of the data stays within
// one cache, and a rank hears only from its neighbours.
#include <array>

#include "core/divide.hpp"
#include "node/algorithms.hpp"
#include "node/pipeline.hpp"

namespace allfold::node {
namespace {

/// The ranks along one dimension, and the part of a slot that they divide.
struct Row {
  const Grid* grid;
  int length;
  int stride;
  Piece held;
  std::size_t part_length;

  [[nodiscard]] int own() const { return grid->own_position() / stride % length; }
  [[nodiscard]] int rank(int index) const {
    return grid->rank_at(grid->own_position() + (index - own()) * stride);
  }
  [[nodiscard]] Piece part(int index) const { return held.part(index, part_length); }
};

Round signal(Channel& channel) {
  const Round round = channel.open(Bytes{});
  channel.claim(round);
  channel.publish(round);
  return round;
}

void fold_piece_on_grid(Channel& channel, memory::Payload& payload, const Call& call, Piece piece) {
  const Grid& grid = channel.grid();
  const std::size_t unit = payload.unit_size().value();
  const std::size_t units_in_line = std::max<std::size_t>(1, memory::cache_line / unit);
  const Round data = channel.open(Bytes{piece.count * unit});
  std::byte* slot = channel.claim(data);
  Source{payload, call.send}.encode(piece, slot);
  channel.publish(data);

  Round latest = data;
  const auto part_at = [&](int rank, Piece part) {
    if (rank != channel.rank()) channel.await(latest, rank);
    return channel.slot(data, rank) + part.first * unit;
  };
  std::array<Row, 3> rows{};
  std::size_t level = 0;
  Piece held{0, piece.count};
  for (int stride = 1; const int length : grid.dimensions()) {
    const Row& row =
        rows.at(level++) = {&grid, length, std::exchange(stride, stride * length), held,
                            divide_up(held.count, length * units_in_line) * units_in_line};
    held = row.part(row.own());
    // An empty part is folded too: its flags tell that the neighbours have arrived.
    fold(
        payload, held.count, length, [&](int index) { return part_at(row.rank(index), held); },
        channel.scratch(), slot + held.first * unit);
    latest = signal(channel);
  }

  const bool is_owed = call.kind == Collective::allreduce || channel.rank() == call.root;
  while (level-- > 0) {
    const Row& row = rows.at(level);
    for (int turn = 0; turn < row.length && (level > 0 || is_owed); ++turn) {
      const int index = (row.own() + turn) % row.length;
      const Piece part = row.part(index);
      const std::byte* result = part_at(row.rank(index), part);
      if (level == 0) {
        Sink{payload, call.receive, call.in_place}.store({piece.first + part.first, part.count},
                                                         result);
      } else if (turn != 0) {
        payload.copy({result, part.count * unit}, slot + part.first * unit);
      }
    }
    if (level > 0) latest = signal(channel);
  }
  channel.note_that_all_reached(data);
  channel.release(latest);
}

}  // namespace

void fold_on_grid(Channel& channel, memory::Payload& payload, const Call& call) {
  const Piece whole{0, payload.units_in(call.send).value()};
  const std::size_t length = (channel.max_slot_size() / payload.unit_size()).value();
  channel.announce(payload.unit_size().times(whole.count));
  for (std::size_t index = 0; index < whole.parts(length); ++index)
    fold_piece_on_grid(channel, payload, call, whole.part(index, length));
}

}  // namespace allfold::node
