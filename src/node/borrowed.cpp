// Collectives straight on the ranks' own buffers, if those lie in shared memory. No rank knows that
// of another, so a long call begins with a round of offers, and takes the ring if one is missing.
#include <cstring>
#include <exception>

#include "core/divide.hpp"
#include "node/algorithms.hpp"
#include "node/pipeline.hpp"

namespace allfold::node {
namespace {

/// A folded step is still in the first-level cache when it is copied to the others.
constexpr std::size_t borrowed_step = 8 << 10;

struct Offer {
  Loan send;
  Loan receive;
  bool is_complete;  ///< Whether it has all that others need of this rank.
};

class Borrowing {
 public:
  Borrowing(Channel& channel, memory::Payload& payload, const Call& call)
      : channel_{channel}, payload_{payload}, call_{call} {}

  /// Gives whether every rank lends what the call needs. One that neither lends nor `listens` does
  /// not wait for the others.
  bool exchange_offers(bool lends_send, bool lends_receive, bool fits, bool listens) {
    Offer own{};
    if (lends_send) own.send = loan_for(call_.send);
    if (lends_receive) own.receive = loan_for(call_.receive);
    own.is_complete =
        fits && (!lends_send || own.send.size != 0) && (!lends_receive || own.receive.size != 0);
    offers_ = channel_.open(Bytes{});
    std::memcpy(channel_.claim(offers_), &own, sizeof own);
    channel_.publish(offers_);
    bool are_complete = own.is_complete;
    for (int rank = 0; (listens || own.is_complete) && rank < channel_.ranks(); ++rank) {
      if (rank == self_) continue;
      channel_.await(offers_, rank);
      are_complete &= offer_of(rank).is_complete;
    }
    if (!are_complete) channel_.release(offers_);
    return are_complete;
  }

  /// A bcast's receivers lend nothing, so only the root makes an offer.
  bool pass_on_roots_offer() {
    offers_ = channel_.open(Bytes{});
    if (self_ == call_.root) {
      const Loan loan = loan_for(call_.send);
      const Offer own{loan, {}, loan.size != 0};
      std::memcpy(channel_.claim(offers_), &own, sizeof own);
      channel_.publish(offers_);
    }
    const bool is_complete = offer_of(call_.root).is_complete;
    if (!is_complete) channel_.release(offers_);
    return is_complete;
  }

  /// Runs `work` if this rank can map all that the `lenders` offer. Then it waits until no rank
  /// uses its buffers any more, and calls `note_failure` for each that could not.
  void run(Piece lenders, FunctionRef<void()> work, FunctionRef<void(int)> note_failure) {
    channel_.borrower().trim();
    bool has_mapped = true;
    for (auto rank = narrow<int>(lenders.first); std::cmp_less(rank, lenders.first + lenders.count);
         ++rank) {
      const Offer offer = offer_of(rank);
      const auto map = [&](const Loan& loan) {
        std::byte* memory = loan.size != 0 ? channel_.borrower().map(loan) : nullptr;
        has_mapped &= loan.size == 0 || memory != nullptr;
        return memory;
      };
      buffers()[rank] =
          rank != self_ ? Buffers{map(offer.send), map(offer.receive)}
                        : Buffers{payload_.view(call_.send),
                                  offer.receive.size != 0 ? payload_.view(call_.receive) : nullptr};
    }
    // Even if an op throws, this rank's buffers are in use until the others are done.
    std::exception_ptr failure;
    try {
      if (has_mapped) work();
    } catch (...) {
      failure = std::current_exception();
    }
    const Round done = channel_.open(Bytes{});
    *channel_.claim(done) = static_cast<std::byte>(has_mapped && !failure);
    channel_.publish(done);
    for (int rank = 0; rank < channel_.ranks(); ++rank) {
      if (rank != self_) channel_.await_size(done.number, rank, rank);
      if (*channel_.slot(done, rank) == std::byte{}) note_failure(rank);
    }
    if (failure) std::rethrow_exception(failure);
    channel_.release(done);
  }

  /// For work that changes no input, which all ranks can therefore do again through the ring.
  bool try_to_run(Piece lenders, FunctionRef<void()> work) {
    bool has_failed = false;
    run(lenders, work, [&](int /*rank*/) { has_failed = true; });
    return !has_failed;
  }

  /// Folds the ranks' inputs over `piece`, and gives `take` each step and where its result is.
  void fold_inputs(Piece piece, std::byte* out, FunctionRef<void(Piece, const std::byte*)> take) {
    const std::size_t unit = payload_.unit_size().value();
    const std::size_t length = std::max<std::size_t>(1, borrowed_step / unit);
    for (std::size_t index = 0; index < divide_up(piece.count, length); ++index) {
      const Piece step = piece.part(index, length);
      const auto operand = [&](int rank) { return buffers()[rank].send + step.first * unit; };
      std::byte* target =
          out != nullptr ? out + (step.first - piece.first) * unit : channel_.scratch();
      take(step, fold(payload_, step.count, channel_.ranks(), operand, channel_.scratch(), target));
    }
  }

  struct Buffers {
    const std::byte* send;
    std::byte* receive;
  };
  /// Each rank's, where this one has them.
  [[nodiscard]] Buffers* buffers() const { return reinterpret_cast<Buffers*>(channel_.scratch(1)); }

 private:
  [[nodiscard]] Loan loan_for(const ConstBuffer& buffer) const {
    const std::byte* view = payload_.has_padding() ? nullptr : payload_.view(buffer);
    return view != nullptr ? loan_of({view, buffer.size().value()}) : Loan{};
  }

  [[nodiscard]] Offer offer_of(int rank) const {
    Offer offer{};
    std::memcpy(&offer, channel_.slot(offers_, rank), sizeof offer);
    return offer;
  }

  Channel& channel_;
  memory::Payload& payload_;
  const Call& call_;
  int self_ = channel_.rank();
  Round offers_{};
};

/// Each rank folds one share of all inputs, and stores it to every rank that is owed it.
bool try_fold(Channel& channel, memory::Payload& payload, const Call& call, Fold through_ring) {
  const int self = channel.rank();
  const bool is_owed = call.kind == Collective::allreduce || self == call.root;
  Borrowing borrowing{channel, payload, call};
  if (!borrowing.exchange_offers(true, is_owed, true, is_owed)) return false;

  const std::size_t unit = payload.unit_size().value();
  const Piece whole{0, payload.units_in(call.send).value()};
  const std::size_t length =
      memory::whole_cache_lines(divide_up(whole.count, static_cast<std::size_t>(channel.ranks())));
  const auto work = [&] {
    const Piece share = whole.part(self, length);
    std::byte* own = is_owed ? payload.view(call.receive) + share.first * unit : nullptr;
    borrowing.fold_inputs(share, own, [&](Piece step, const std::byte* result) {
      for (int rank = 0; rank < channel.ranks(); ++rank) {
        std::byte* theirs = borrowing.buffers()[rank].receive;
        if (rank != self && theirs != nullptr)
          payload.copy({result, step.count * unit}, theirs + step.first * unit);
      }
    });
  };
  std::vector<int> failed;
  borrowing.run({0, static_cast<std::size_t>(channel.ranks())}, work,
                [&](int rank) { failed.push_back(rank); });

  // In place the other shares' inputs are gone, but nobody has touched these.
  for (const int rank : failed) {
    const Piece share = whole.part(rank, length);
    if (share.count == 0) continue;
    const Offset skipped = to_offset(Bytes{share.first * unit});
    const auto element = call.send.layout->uniform_element();
    const Layout item = element && size_of(*element) == payload.unit_size()
                            ? Layout::of(*element)
                            : layout_of_bytes().repeated(Count{unit});
    Call rest = call;
    rest.send = {displace(payload.view(call.send), skipped), Count{share.count}, &item};
    if (is_owed)
      rest.receive = {displace(payload.view(call.receive), skipped), Count{share.count}, &item};
    through_ring(channel, payload, rest);
  }
  return true;
}

}  // namespace

bool try_on_borrowed(Channel& channel, memory::Payload& payload, const Call& call,
                     Fold through_ring) {
  using enum Collective;
  const int self = channel.rank();
  const bool is_divided = traits_of(call.kind).send.is_divided;
  const ConstBuffer block = is_divided ? call.send_block(self) : call.send;
  const Bytes size = payload.units_in(block) * payload.unit_size();
  if (!may_borrow(channel, size) || call.shares_vary || is_scan(call.kind) || call.kind == gather)
    return false;
  channel.announce(size);
  if (!has_shares(call.kind)) return try_fold(channel, payload, call, through_ring);

  const bool fits = !(call.in_place && is_divided) &&
                    (call.kind == reduce_scatter || call.receive_block(self).size() == size);
  Borrowing borrowing{channel, payload, call};
  if (!borrowing.exchange_offers(true, false, fits, true)) return false;
  return borrowing.try_to_run({0, static_cast<std::size_t>(channel.ranks())}, [&] {
    const std::size_t units = payload.units_in(block).value();
    if (call.kind == reduce_scatter) {
      const Sink sink{payload, call.receive};
      return borrowing.fold_inputs({self * units, units}, sink.target({0, units}, nullptr),
                                   [&](Piece step, const std::byte* result) {
                                     sink.store({step.first - self * units, step.count}, result);
                                   });
    }
    for (int turn = call.in_place ? 1 : 0; turn < channel.ranks(); ++turn) {
      const int rank = (self + turn) % channel.ranks();
      Sink{payload, call.receive_block(rank)}.store(
          {0, units}, borrowing.buffers()[rank].send + (is_divided ? self * units : 0));
    }
  });
}

bool try_bcast_on_borrowed(Channel& channel, memory::Payload& payload, const Call& call,
                           Bytes sent) {
  Borrowing borrowing{channel, payload, call};
  if (!may_borrow(channel, sent) || !borrowing.pass_on_roots_offer()) return false;
  return borrowing.try_to_run({static_cast<std::size_t>(call.root), 1}, [&] {
    if (channel.rank() == call.root) return;
    Sink{payload, call.receive}.store(
        {0, Misfit::storable(call, sent, call.receive.size()).value()},
        borrowing.buffers()[call.root].send);
  });
}

}  // namespace allfold::node
