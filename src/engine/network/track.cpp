#include "engine/network/track.hpp"

#include <bit>

#include "memory/plain_payload.hpp"
#include "node/collectives.hpp"

namespace allfold::engine {
namespace {

using schedule::Action;

/// Lets a node's collectives combine chunks that are already in another payload's wire form.
class WirePayload final : public memory::PackedPayload {
 public:
  explicit WirePayload(memory::Payload& inner)
      : PackedPayload{inner.unit_size(), inner.commutes()}, inner_{inner} {}

  void combine(const std::byte* left, const std::byte* right, std::byte* out,
               Count count) override {
    inner_.combine(left, right, out, count);
  }

 private:
  memory::Payload& inner_;
};

Collective collective_of(Action action) {
  switch (action) {
    case Action::node_reduce: return Collective::reduce;
    case Action::node_exscan: return Collective::exscan;
    case Action::node_gather: return Collective::gather;
    default: return Collective::bcast;
  }
}

}  // namespace

void Misfits::refuse(bool sizes_must_match) const {
  if (sent_more >= 0)
    fail(ErrorCode::truncated, "rank {} sent more than the receive buffer holds", sent_more);
  if (sent_less >= 0 && sizes_must_match)
    fail(ErrorCode::mismatch, "rank {} sent less than this rank expects", sent_less);
}

[[gnu::flatten]] bool Track::proceed() {
  if (has_ended_) return false;
  for (; next_ < steps_.size(); ++next_) {
    if (!have_ended(steps_[next_].awaits)) return true;
    take(steps_[next_]);
  }
  if (!have_ended(~0U)) return true;
  next_ = 0;
  // Window `n` has lane `n % lanes`, however many tracks a rank runs. Each rank has a power of two
  // of them, so the windows of one lane share a track, and their messages keep order.
  lane_ = (lane_ + tracks_) % Link::lanes;
  for (int skipped = 0; skipped < tracks_; ++skipped) cursor_.advance();
  has_ended_ = cursor_.is_past_end();
  return !has_ended_;
}

void Track::take(const schedule::Step& step) {
  switch (step.action) {
    case Action::send:
    case Action::receive: return transfer(step);
    case Action::combine:
      return streams_ != nullptr ? streams_->combine(step, cursor_) : cursor_.combine(step);
    case Action::copy:
      return streams_ != nullptr ? streams_->copy(step, cursor_) : cursor_.copy(step);
    default: return take_node_step(step);
  }
}

void Track::transfer(const schedule::Step& step) {
  const schedule::Range chunks = cursor_.chunks_of(step);
  const std::size_t size = cursor_.bytes(chunks);
  if (size == 0 && (streams_ != nullptr || !cursor_.announces_empty_shares())) return;
  pending_ |= 1U << step.transfer;
  started_[step.transfer] = &step;
  const int slot = first_slot_ + step.transfer;
  const bool sends = step.action == Action::send;

  if (streams_ == nullptr) {
    const std::span data{size != 0 ? cursor_.address(sends ? step.from : step.to, chunks) : nullptr,
                         size};
    if (!sends)
      return cursor_.is_mover() ? link_.receive(slot, step.peer, data)
                                : link_.receive_exactly(slot, step.peer, data);
    link_.send(slot, step.peer, data, !cursor_.is_mover() || cursor_.is_last(chunks.first));
  } else if (sends) {
    const StreamCoder::Stream stream = streams_->stream(step.from);
    traffic_ = {traffic_.sent + stream.size(), traffic_.plain + size};
    link_.send_stream(slot, step.peer, stream, lane_);
  } else {
    link_.receive_stream(slot, step.peer, streams_->room(step.to), lane_);
  }
}

[[gnu::noinline]] void Track::take_node_step(const schedule::Step& step) {
  const Count size{cursor_.bytes(step.chunks)};
  if (size.is_zero()) return;
  const auto buffer = [&](schedule::Place place) {
    return place == schedule::nowhere
               ? Buffer{nullptr, {}, &layout_of_bytes()}
               : Buffer{cursor_.address(place, step.chunks), size, &layout_of_bytes()};
  };
  Call call{collective_of(step.action), step.peer, buffer(step.from), buffer(step.to)};
  call.in_place = call.send.base == call.receive.base;
  call.stamp = cursor_.call().stamp;
  if (call.kind == Collective::gather) {
    call.receive_shares = Shares{Count{size.value() / step.chunks.count}};
    call.send = call.receive_shares.block(call.send, channel_->rank());
  }
  memory::BytePayload bytes;
  WirePayload wire{cursor_.payload()};
  if (!node::try_perform(*channel_,
                         only_moves(call.kind) ? static_cast<memory::Payload&>(bytes) : wire, call))
    fail(ErrorCode::invalid_type, "an item is too large for a node's channel");
}

bool Track::poll(unsigned transfers) {
  for (unsigned rest = transfers & pending_; rest != 0; rest &= rest - 1) {
    const int number = std::countr_zero(rest);
    const auto arrival = link_.test(first_slot_ + number);
    if (!arrival) return false;
    pending_ &= ~(1U << number);
    if (started_[number]->action == Action::receive) note_arrival(*started_[number], *arrival);
  }
  return true;
}

void Track::note_arrival(const schedule::Step& step, Link::Arrival arrival) {
  if (streams_ != nullptr) return streams_->admit(step.to, Bytes{arrival.size}, step.peer);
  const schedule::Range chunks = cursor_.chunks_of(step);
  const std::size_t expected = cursor_.bytes(chunks);
  if (!cursor_.is_mover()) {
    if (arrival.size == expected) return;
    fail(arrival.size > expected ? ErrorCode::truncated : ErrorCode::mismatch,
         "rank {} sent {} than the {} bytes that this rank expects; ALLFOLD_CHECK=1 says more",
         step.peer, arrival.size > expected ? "more" : "less", expected);
  }
  const bool is_last = cursor_.is_last(chunks.first);
  if (arrival.size > expected) misfits_.sent_more = step.peer;
  if (!arrival.is_last) {
    if (is_last) drop_the_rest(step);
  } else if (arrival.size <= expected && chunks.count == 1 &&
             (arrival.size < expected || !is_last)) {
    misfits_.sent_less = step.peer;
    cursor_.cut_short(chunks.first, arrival.size);
  }
}

[[gnu::noinline]] void Track::drop_the_rest(const schedule::Step& step) {
  misfits_.sent_more = step.peer;
  for (std::optional<Link::Arrival> arrival; !arrival || !arrival->is_last;) {
    link_.receive(step.transfer, step.peer, {});
    while (!(arrival = link_.test(step.transfer))) link_.give_way();
  }
}

}  // namespace allfold::engine
