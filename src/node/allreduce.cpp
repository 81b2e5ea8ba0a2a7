#include <array>
#include <cstring>

#include "node/collectives.hpp"
#include "node/operands.hpp"
#include "node/pipeline.hpp"

namespace allfold::node {
namespace {

/// Up to this many bytes read by each rank, one exchange beats sharing out the work in two.
constexpr Bytes exchange_limit{16 << 10};

/// Every rank publishes its input and folds all of them.
void allreduce_by_exchange(Channel& channel, memory::Payload& payload, Piece whole,
                           const Source& source, const Sink& sink) {
  const std::size_t length = piece_length(channel, payload.unit_size(), whole.count);
  const auto contribute = [&](std::size_t index) {
    const Piece piece = whole.part(index, length);
    const Round round = channel.open(payload.unit_size().times(piece.count));
    source.encode(piece, channel.claim(round));
    channel.publish(round);
    return round;
  };
  const auto finish = [&](std::size_t index, const Round& round) {
    const Piece piece = whole.part(index, length);
    const auto operand = [&](int rank) -> const std::byte* {
      if (rank != channel.rank()) return channel.await(round, rank);
      // Readers have taken our slot's lines, so the input is the nearer copy.
      return source.view(piece) != nullptr ? source.view(piece) : channel.slot(round, rank);
    };
    sink.store(piece, fold(payload, piece.count, channel.ranks(), operand, channel.scratch(),
                           sink.target(piece, channel.scratch())));
  };
  pipeline(channel, whole.parts(length), contribute, finish);
}

/// Each rank folds one share of every slot and writes the result back over the contributions.
/// So a cache line moves between two cores only, and is always written by the core that last read
/// it.
class SharedOutAllreduce {
 public:
  SharedOutAllreduce(Channel& channel, memory::Payload& payload, Piece whole, const Source& source,
                     const Sink& sink)
      : channel_{channel}, payload_{payload}, whole_{whole}, source_{source}, sink_{sink} {}

  void run() {
    const std::size_t length =
        piece_length(channel_, payload_.unit_size(), whole_.count, ranks_) * ranks_;
    const std::size_t pieces = whole_.parts(length);
    std::array<Stage, 3> stages{};
    for (std::size_t step = 0; step < pieces + 2; ++step) {
      if (step < pieces) stages[step % 3] = contribute(whole_.part(step, length));
      if (step >= 1 && step - 1 < pieces) fold_own_share(stages[(step - 1) % 3]);
      if (step >= 2) collect(stages[(step - 2) % 3]);
    }
  }

 private:
  struct Stage {
    Piece piece;
    std::size_t share_length;
    std::size_t share_stride;
    Round contributed;
    Round folded;

    [[nodiscard]] Piece share(int rank) const { return piece.part(rank, share_length); }
    [[nodiscard]] std::size_t offset(int rank) const { return rank * share_stride; }
  };

  Stage contribute(Piece piece) {
    const std::size_t share_length = (piece.count + ranks_ - 1) / ranks_;
    const std::size_t stride =
        memory::whole_cache_lines(share_length * payload_.unit_size().value());
    const Stage stage{piece, share_length, stride, channel_.open(Bytes{stride * ranks_}),
                      channel_.open(Bytes{})};
    std::byte* slot = channel_.claim(stage.contributed);
    for (int rank = 0; rank < channel_.ranks(); ++rank) {
      if (rank == channel_.rank() && source_.view(piece) != nullptr) continue;
      source_.encode(stage.share(rank), slot + stage.offset(rank));
    }
    channel_.publish(stage.contributed);
    return stage;
  }

  void fold_own_share(const Stage& stage) {
    const int self = channel_.rank();
    const Piece share = stage.share(self);
    const auto place = [&](int rank) {
      return channel_.slot(stage.contributed, rank) + stage.offset(self);
    };
    const auto operand = [&](int rank) -> const std::byte* {
      if (rank != self) return channel_.await(stage.contributed, rank) + stage.offset(self);
      return source_.view(share) != nullptr ? source_.view(share) : place(self);
    };
    std::byte* result = channel_.scratch();
    if (share.count != 0) {
      fold(payload_, share.count, channel_.ranks(), operand, result, result);
      for (int rank = 0; rank < channel_.ranks(); ++rank) {
        if (rank != self)
          std::memcpy(place(rank), result, share.count * payload_.unit_size().value());
      }
    }
    channel_.claim(stage.folded);
    channel_.publish(stage.folded);
    sink_.store(share, result);
  }

  void collect(const Stage& stage) {
    const std::byte* slot = channel_.slot(stage.contributed, channel_.rank());
    for (int rank = 0; rank < channel_.ranks(); ++rank) {
      if (rank == channel_.rank()) continue;
      channel_.await(stage.folded, rank);
      sink_.store(stage.share(rank), slot + stage.offset(rank));
    }
    channel_.release(stage.folded);
  }

  Channel& channel_;
  memory::Payload& payload_;
  Piece whole_;
  const Source& source_;
  const Sink& sink_;
  std::size_t ranks_ = channel_.ranks();
};

}  // namespace

void allreduce(Channel& channel, memory::Payload& payload, const ConstBuffer& send,
               const Buffer& receive) {
  const Piece whole{0, payload.units_in(send).value()};
  const Source source{payload, send};
  const Sink sink{payload, receive};
  const auto ranks = static_cast<std::size_t>(channel.ranks());
  channel.run([&] {
    if (ranks == 2 || payload.unit_size().times(whole.count).times(ranks) <= exchange_limit ||
        piece_length(channel, payload.unit_size(), whole.count, ranks) == 0) {
      allreduce_by_exchange(channel, payload, whole, source, sink);
    } else {
      SharedOutAllreduce{channel, payload, whole, source, sink}.run();
    }
  });
}

}  // namespace allfold::node
