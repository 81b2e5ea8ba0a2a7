#include "mpi/rma/mailroom.hpp"

#include <chrono>
#include <cstring>

#include "kernels/pack.hpp"
#include "mpi/rma/guard.hpp"

namespace allfold::mpi::rma {
namespace {

/// The strips follow, and then the operands as a plain array.
struct Letter {
  node::Inbox::Header header;
  void* base;
  std::uint32_t count;
  std::uint16_t strip_count;
  BuiltinOp op;

  [[nodiscard]] std::span<const Strip> strips() const {
    return {reinterpret_cast<const Strip*>(this + 1), strip_count};
  }
  [[nodiscard]] const std::byte* operands() const {
    return reinterpret_cast<const std::byte*>(this) + operands_offset(strip_count, count);
  }

  /// One operand shares a cache line with the rest; more are aligned for vectors.
  static std::size_t operands_offset(std::size_t strips, std::size_t count) {
    const std::size_t end = sizeof(Letter) + strips * sizeof(Strip);
    return count == 1 ? end : memory::whole_cache_lines(end);
  }
};

/// A target that is about to close its epoch is much faster at its work than we are.
constexpr std::chrono::microseconds patience{200};

/// Programs reuse a variable at once, since MPIs happen to copy it.
constexpr Bytes copied_if_deferred{64};

}  // namespace

void Mailroom::send(const Update& update, std::unique_ptr<HostCopy> origin) {
  has_sent_ = true;
  const Count done = waiting_[update.rank] == 0 ? push(update, {}) : Count{};
  if (done == update.touched) return;
  if (!origin && update.origin.size() <= copied_if_deferred) {
    origin = std::make_unique<HostCopy>(update.element, update.combined);
    origin->read(update.origin);
  }
  Deferred& rest = deferred_.emplace_back(
      Deferred{update, done, *update.target.layout, *update.origin.layout, std::move(origin)});
  rest.update.target.layout = &rest.target_layout;
  rest.update.origin.layout = &rest.origin_layout;
  if (rest.origin) rest.update.origin = rest.origin->buffer();
  ++waiting_[update.rank];
  if (deferred_.size() >= most_deferred) send_deferred(Targets::may_stay_away);
}

Count Mailroom::push(const Update& update, Count from) {
  node::Inbox& inbox = peers_.inbox(update.rank);
  while (from < update.touched) {
    Piece piece = piece_at(update, from);
    std::size_t offset = 0;
    for (;; piece.count = Count{piece.count.value() / 2}) {
      strips_.clear();
      for_each_strip(update, piece, [&](const Strip& strip) { strips_.push_back(strip); });
      offset = Letter::operands_offset(strips_.size(), piece.count.value());
      if (offset + piece.size() <= node::Inbox::longest_record) break;
    }
    const bool is_pushed = inbox.try_push(offset + piece.size(), [&](std::byte* record) {
      auto* letter = new (record) Letter{{},
                                         update.target.base,
                                         narrow<std::uint32_t>(piece.count.value()),
                                         narrow<std::uint16_t>(strips_.size()),
                                         piece.op};
      std::ranges::copy(strips_, reinterpret_cast<Strip*>(letter + 1));
      kernels::gather(update.origin, piece.first, {record + offset, piece.size()});
    });
    if (!is_pushed) break;
    from += piece.count;
  }
  return from;
}

void Mailroom::send_deferred(Targets targets) {
  if (deferred_.empty()) return;
  const Receiving receiving{peers_};
  auto last_step = std::chrono::steady_clock::now();
  for (; !deferred_.empty(); deferred_.pop_front()) {
    Deferred& rest = deferred_.front();
    const int rank = rest.update.rank;
    while (rest.done < rest.update.touched) {
      wait_until([&] {
        receive();
        const Count before = std::exchange(rest.done, push(rest.update, rest.done));
        if (rest.done != before) return true;
        if (targets == Targets::will_come || peers_.control(rank).empties_inbox ||
            std::chrono::steady_clock::now() - last_step < patience) {
          return false;
        }
        apply_one_for(rank);
        return true;
      });
      if (peers_.control(rank).empties_inbox) last_step = std::chrono::steady_clock::now();
    }
    --waiting_[rank];
  }
}

void Mailroom::deliver(int rank) {
  if (!has_sent_) return;
  if (waiting_[rank] != 0) send_deferred(Targets::may_stay_away);
  // Other origins may keep filling it, but each record is a cache line or more.
  for (std::size_t most = node::Inbox::capacity / memory::cache_line;
       most != 0 && !peers_.inbox(rank).is_empty(); --most) {
    apply_one_for(rank);
  }
}

void Mailroom::apply_one_for(int rank) {
  const Guard guard{peers_, rank};
  peers_.inbox(rank).pop([&](const std::byte* record) {
    const auto& letter = *reinterpret_cast<const Letter*>(record);
    const Piece piece{letter.op, letter.strips()[0].element, {}, Count{letter.count}};
    remote_.apply(rank, letter.base, letter.strips(), piece, letter.operands());
  });
}

void Mailroom::receive() const {
  if (!peers_.have_inboxes()) return;
  node::Inbox& inbox = peers_.inbox(peers_.rank());
  const auto apply = [](const std::byte* record) {
    const auto& letter = *reinterpret_cast<const Letter*>(record);
    for (const Strip& strip : letter.strips()) {
      kernels::combine_strip(letter.op, strip, letter.operands(), letter.base);
    }
  };
  while (!inbox.is_empty()) {
    const Guard guard{peers_, peers_.rank()};
    for (int batch = 0; batch < 64 && inbox.pop(apply);) ++batch;
  }
}

}  // namespace allfold::mpi::rma
