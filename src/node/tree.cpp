// Among many ranks, reading every slot costs a short message far more than its data. Here rank r
// publishes a block of ranks that ends with r, as in a Fenwick tree: as many as the largest power
// of four that divides r + 1. Any prefix of the ranks is then a few blocks, in rank order.
#include <array>

#include "node/algorithms.hpp"
#include "node/pipeline.hpp"
#include "node/short_fold.hpp"

namespace allfold::node {
namespace {

constexpr int block_start(int rank) {
  return rank + 1 - (1 << (std::countr_zero(static_cast<unsigned>(rank) + 1) & ~1));
}

/// The ranks whose blocks make up the ranks from `begin` to `end`, in order.
class Cover {
 public:
  Cover(int begin, int end) {
    for (; end > begin; end = block_start(end - 1)) owners_.at(--first_) = end - 1;
  }

  [[nodiscard]] int size() const { return narrow<int>(owners_.size() - first_); }
  [[nodiscard]] int operator[](int index) const { return owners_[first_ + index]; }

 private:
  std::array<int, 48> owners_;  // Three for each digit of an int in base 4.
  std::size_t first_ = owners_.size();
};

}  // namespace

std::size_t slots_read_in_tree(int ranks) {
  const int largest = 1 << ((std::bit_width(static_cast<unsigned>(ranks)) - 1) & ~1);
  return Cover{0, largest - 1}.size() + Cover{0, ranks}.size();
}

void fold_by_tree(Channel& channel, memory::Payload& payload, const Call& call) {
  // Where the order is free, a block is made of ranks that share a cache.
  const Grid& grid = channel.grid();
  const bool is_sorted = !grid.is_empty() && payload.commutes() && !is_scan(call.kind);
  const auto rank_at = [&](int position) { return is_sorted ? grid.rank_at(position) : position; };
  const int self = is_sorted ? grid.own_position() : channel.rank();
  const Cover below{block_start(self), self};
  const Cover owed{0, role_in(call.kind, call.root, channel.rank(), channel.ranks()).operands};
  const Piece whole{0, payload.units_in(call.send).value()};
  const std::size_t length = piece_length(channel, payload.unit_size(), whole.count);
  const Source source{payload, call.send};
  channel.announce(payload.unit_size().times(whole.count));
  for (std::size_t index = 0, pieces = whole.parts(length); index < pieces; ++index) {
    const Piece piece = whole.part(index, length);
    const Round round = channel.open(payload.unit_size().times(piece.count));
    std::byte* slot = channel.claim(round);
    source.encode(piece, slot);
    const auto part = [&](int i) {
      return i < below.size() ? channel.await(round, rank_at(below[i])) : slot;
    };
    fold(payload, piece.count, below.size() + 1, part, channel.scratch(), slot);
    channel.publish(round);
    if (owed.size() != 0) {
      const Sink sink{payload, call.receive, call.in_place};
      const auto block = [&](int i) { return channel.await(round, rank_at(owed[i])); };
      sink.store(piece, fold(payload, piece.count, owed.size(), block, channel.scratch(),
                             sink.target(piece, channel.scratch())));
    }
    if (call.kind == Collective::allreduce) channel.note_that_all_reached(round);
    channel.release(round);
  }
}

void allgather_by_tree(Channel& channel, memory::Payload& payload, const Call& call) {
  const int self = channel.rank();
  const Piece share{0, call.send.size().value()};
  if (const Bytes room = call.receive_block(self).size(); room != call.send.size()) {
    channel.refuse_size(self, call.send.size(), room);
  }
  channel.announce(call.send.size());
  const Round round = channel.open(call.send.size().times(channel.ranks()));
  const auto bytes_of = [&](int ranks) { return static_cast<std::size_t>(ranks) * share.count; };

  std::byte* next = channel.claim(round);
  const Cover below{block_start(self), self};
  for (int i = 0; i < below.size(); ++i) {
    const std::size_t size = bytes_of(below[i] + 1 - block_start(below[i]));
    payload.copy({channel.await(round, below[i]), size}, std::exchange(next, next + size));
  }
  Source{payload, call.send}.encode(share, next);
  channel.publish(round);

  const Cover all{0, channel.ranks()};
  for (int i = 0; i < all.size(); ++i) {
    const std::byte* block = channel.await(round, all[i]);
    for (int rank = block_start(all[i]); rank <= all[i]; ++rank, block += share.count) {
      Sink{payload, call.receive_block(rank)}.store(share, block);
    }
  }
  channel.note_that_all_reached(round);
  channel.release(round);
}

}  // namespace allfold::node
