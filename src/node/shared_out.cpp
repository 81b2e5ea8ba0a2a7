#include <array>

#include "node/algorithms.hpp"
#include "node/pipeline.hpp"

namespace allfold::node {
namespace {

/// Each rank folds one share of every slot and writes the results back over the contributions.
/// So a cache line moves between two cores only, and is always written by the core that last read
/// it.
class SharedOut {
 public:
  SharedOut(Channel& channel, memory::Payload& payload, const Call& call)
      : channel_{channel}, payload_{payload}, call_{call} {}

  void run() {
    const std::size_t length =
        piece_length(channel_, payload_.unit_size(), (whole_.count + ranks_ - 1) / ranks_, ranks_) *
        ranks_;
    const std::size_t pieces = whole_.parts(length);
    std::array<Stage, 3> stages{};
    for (std::size_t step = 0; step < pieces + 2; ++step) {
      if (step < pieces) stages[step % 3] = contribute(whole_.part(step, length));
      if (step >= 1 && step - 1 < pieces) work_on_own_share(stages[(step - 1) % 3]);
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
      if (rank == channel_.rank() && !is_scan_ && source_.view(piece) != nullptr) continue;
      source_.encode(stage.share(rank), slot + stage.offset(rank));
    }
    channel_.publish(stage.contributed);
    return stage;
  }

  /// This rank's share within the slot of `owner`.
  [[nodiscard]] std::byte* own_share(const Stage& stage, int owner) const {
    return channel_.slot(stage.contributed, owner) + stage.offset(channel_.rank());
  }

  [[nodiscard]] bool is_owed_a_result(int rank) const {
    return call_.kind == Collective::reduce ? rank == call_.root
                                            : call_.kind != Collective::exscan || rank != 0;
  }

  void work_on_own_share(const Stage& stage) {
    const Piece share = stage.share(channel_.rank());
    if (share.count != 0) is_scan_ ? scan_share(stage, share) : fold_share(stage, share);
    channel_.claim(stage.folded);
    channel_.publish(stage.folded);
    if (!is_scan_ && is_owed_a_result(channel_.rank())) sink_.store(share, channel_.scratch());
  }

  void fold_share(const Stage& stage, Piece share) {
    const int self = channel_.rank();
    const auto operand = [&](int rank) -> const std::byte* {
      if (rank == self && source_.view(share) != nullptr) return source_.view(share);
      if (rank != self) channel_.await(stage.contributed, rank);
      return own_share(stage, rank);
    };
    std::byte* result = channel_.scratch();
    fold(payload_, share.count, channel_.ranks(), operand, result, result);
    for (int rank = 0; rank < channel_.ranks(); ++rank) {
      if (rank == self || !is_owed_a_result(rank)) continue;
      payload_.copy({result, share.count * payload_.unit_size().value()}, own_share(stage, rank));
    }
  }

  /// Leaves the fold of ranks 0 to r in the slot of rank r.
  void scan_share(const Stage& stage, Piece share) {
    const int slots = channel_.ranks() - (call_.kind == Collective::exscan ? 1 : 0);
    for (int rank = 0; rank < slots; ++rank) {
      channel_.await(stage.contributed, rank);
      if (rank == 0) continue;
      std::byte* prefix = own_share(stage, rank);
      payload_.combine(own_share(stage, rank - 1), prefix, prefix, Count{share.count});
    }
  }

  void collect(const Stage& stage) {
    const int self = channel_.rank();
    for (int rank = 0; is_owed_a_result(self) && rank < channel_.ranks(); ++rank) {
      if (rank == self && !is_scan_) continue;
      channel_.await(stage.folded, rank);
      const int holder = call_.kind == Collective::exscan ? self - 1 : self;
      sink_.store(stage.share(rank), channel_.slot(stage.contributed, holder) + stage.offset(rank));
    }
    channel_.release(stage.folded);
  }

  Channel& channel_;
  memory::Payload& payload_;
  const Call& call_;
  Piece whole_{0, payload_.units_in(call_.send).value()};
  Source source_{payload_, call_.send};
  Sink sink_{payload_, call_.receive, call_.in_place};
  std::size_t ranks_ = channel_.ranks();
  bool is_scan_ = call_.kind == Collective::scan || call_.kind == Collective::exscan;
};

}  // namespace

void fold_shared_out(Channel& channel, memory::Payload& payload, const Call& call) {
  channel.announce(payload.units_in(call.send) * payload.unit_size());
  SharedOut{channel, payload, call}.run();
}

}  // namespace allfold::node
