#include "rma/inbox_writer.hpp"

#include <chrono>
#include <cstring>

#include "kernels/pack.hpp"
#include "rma/guard.hpp"

namespace allfold::mpi::rma {
namespace {

/// About what it costs to wake an inbox reader, or to apply a short record from outside.
constexpr std::chrono::microseconds grace{4};
constexpr std::chrono::microseconds patience_with_reader{2000};
constexpr std::size_t short_backlog = 1024;

}  // namespace

InboxWriter::Kept::Kept(const Update& original, std::unique_ptr<HostCopy> origin_copy,
                        std::int32_t reply_offset)
    : update{original},
      reply{reply_offset},
      target_layout{*original.target.layout},
      origin{std::move(origin_copy)} {
  update.target.layout = &target_layout;
  if (update.combined.is_zero()) return;
  if (!origin && update.origin.size() <= copied_if_deferred) {
    origin = std::make_unique<HostCopy>(update.element, update.combined);
    origin->read(update.origin);
  }
  origin_layout = *update.origin.layout;
  update.origin.layout = &origin_layout;
  if (origin) update.origin = origin->buffer();
  if (update.compare == nullptr) return;
  update.compare = std::memcpy(&compare, update.compare, size_of(update.element).value());
}

bool InboxWriter::send(const Update& update, std::unique_ptr<HostCopy>& origin) {
  std::int32_t reply = -1;
  if (update.fetches()) {
    const std::size_t size = to_bytes(update.touched * extent_of(update.element)).value();
    if (size > InboxArea::reply_room - reply_bytes_) return false;
    reply = narrow<std::int32_t>(reply_bytes_);
    replies_.push_back({update.rank,
                        {peers_.inbox_area(peers_.rank()).replies + reply, size},
                        update.result.base,
                        update.result.count,
                        *update.result.layout});
    reply_bytes_ += size;
  }
  has_sent_ = true;
  try {
    const Count done = targets_[update.rank].deferred == 0 ? push(update, {}, reply) : Count{};
    if (done == update.touched) return true;
    deferred_.emplace_back(update, std::move(origin), reply).done = done;
  } catch (...) {
    if (update.fetches()) replies_.pop_back();  // The caller may free the result now.
    throw;
  }
  ++targets_[update.rank].deferred;
  if (deferred_.size() >= most_deferred) send_deferred(Expected::perhaps_soon);
  return true;
}

Count InboxWriter::push(const Update& update, Count from, std::int32_t reply) {
  node::Inbox& inbox = peers_.inbox_area(update.rank).inbox;
  const auto push_to_inbox = [&](std::size_t size, FunctionRef<void(std::byte*)> fill) {
    return inbox.try_push(size, fill);
  };
  while (from < update.touched) {
    UpdatePiece piece = piece_at(update, from);
    const std::int64_t place = reply < 0 ? -1 : reply + (from * extent_of(update.element)).value();
    if (!UpdateRecord::try_write(peers_.rank(), update, piece, narrow<std::int32_t>(place),
                                 workspace_, push_to_inbox))
      break;
    targets_[update.rank].last_end = inbox.written();
    from += piece.count;
  }
  return from;
}

void InboxWriter::wait_for(int rank, Expected expected, FunctionRef<bool()> is_done) {
  if (is_done()) return;
  using Clock = std::chrono::steady_clock;
  Control& control = peers_.control(rank);
  node::Inbox& inbox = peers_.inbox_area(rank).inbox;
  const Receiving receiving{peers_};
  auto last_seen = Clock::now();
  std::uint64_t known_read = inbox.read();
  bool has_rung = false;
  const auto help = [&] {
    // A reader that shares this core has come and gone between two looks.
    const std::uint64_t earlier = std::exchange(known_read, inbox.read());
    if (control.receivers.load(std::memory_order_relaxed) != 0 || known_read != earlier) {
      last_seen = Clock::now();
      has_rung = false;
      return;
    }
    const auto absence = Clock::now() - last_seen;
    if (expected == Expected::perhaps_soon && absence < grace) return;
    if (control.has_reader && inbox.written() - inbox.read() > short_backlog &&
        absence < patience_with_reader) {
      if (!std::exchange(has_rung, true)) InboxReader::wake(peers_, rank);
      return;
    }
    const Guard guard{peers_, rank};
    inbox.pop([&](const std::byte* record) {
      reinterpret_cast<const UpdateRecord*>(record)->apply_for(rank, peers_, remote_);
    });
    known_read = inbox.read();
  };
  // Each step starts a new wait, which spins before it yields.
  for (bool is_over = false; !is_over;) {
    const std::uint64_t before = inbox.read();
    wait_until([&] {
      try_to_receive(peers_);
      is_over = is_done();
      if (!is_over && expected != Expected::surely) help();
      return is_over || inbox.read() != before;
    });
  }
}

void InboxWriter::send_deferred(Expected expected) {
  for (; !deferred_.empty(); deferred_.pop_front()) {
    Kept& rest = deferred_.front();
    wait_for(rest.update.rank, expected, [&] {
      rest.done = push(rest.update, rest.done, rest.reply);
      return rest.done == rest.update.touched;
    });
    --targets_[rest.update.rank].deferred;
  }
}

void InboxWriter::deliver(int rank, Expected expected) {
  if (targets_[rank].deferred != 0) send_deferred(expected);
  wait_for(rank, expected,
           [&] { return peers_.inbox_area(rank).inbox.read() >= targets_[rank].last_end; });
}

void InboxWriter::collect_replies(Expected expected) {
  for (const Reply& reply : replies_) {
    deliver(reply.rank, expected);
    kernels::scatter(reply.values, {reply.base, reply.count, &reply.layout}, Count{});
  }
  replies_.clear();
  reply_bytes_ = 0;
  has_sent_ = false;
}

void InboxWriter::receive() const {
  if (!peers_.have_inboxes()) return;
  wait_until([&] {
    try_to_receive(peers_);
    return peers_.inbox_area(peers_.rank()).inbox.is_empty();
  });
}

}  // namespace allfold::mpi::rma
