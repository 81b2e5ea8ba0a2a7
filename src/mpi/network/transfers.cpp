#include "mpi/network/transfers.hpp"

#include <bit>

namespace allfold::mpi {

void Misfits::refuse(bool sizes_must_match) const {
  if (sent_more >= 0)
    fail(ErrorCode::truncated, "rank {} sent more than the receive buffer holds", sent_more);
  if (sent_less >= 0 && sizes_must_match)
    fail(ErrorCode::mismatch, "rank {} sent less than this rank expects", sent_less);
}

void require_size(int peer, Messages::Arrival arrival, std::size_t expected) {
  if (arrival.size == expected) return;
  fail(arrival.size > expected ? ErrorCode::truncated : ErrorCode::mismatch,
       "rank {} sent {} bytes where this rank expects {}; ALLFOLD_CHECK=1 says more", peer,
       arrival.size, expected);
}

std::optional<int> Transfers::start(const schedule::Step& step, std::size_t size) {
  if (size == 0 && (streams_ != nullptr || !window_.announces_empty_shares())) return std::nullopt;
  pending_ |= 1U << step.transfer;
  steps_[step.transfer] = &step;
  return first_slot_ + step.transfer;
}

void Transfers::send(const schedule::Step& step) {
  const std::size_t size = window_.bytes(step.chunks);
  const auto slot = start(step, size);
  if (!slot) return;
  if (streams_ == nullptr) {
    const std::byte* data = size != 0 ? window_.address(step.from, step.chunks) : nullptr;
    return messages_.send(*slot, step.peer, {data, size},
                          !is_mover_ || window_.is_last(step.chunks.first));
  }
  const StreamCoder::Stream stream = streams_->stream(step.from);
  traffic_ = {traffic_.sent + stream.size(), traffic_.plain + size};
  messages_.send_stream(*slot, step.peer, stream, lane_);
}

void Transfers::receive(const schedule::Step& step) {
  const std::size_t size = window_.bytes(step.chunks);
  const auto slot = start(step, size);
  if (!slot) return;
  if (streams_ != nullptr)
    return messages_.receive_stream(*slot, step.peer, streams_->room(step.to), lane_);
  std::byte* room = size != 0 ? window_.address(step.to, step.chunks) : nullptr;
  messages_.receive(*slot, step.peer, {room, size});
}

bool Transfers::poll(unsigned transfers) {
  for (unsigned rest = transfers & pending_; rest != 0; rest &= rest - 1) {
    const int transfer = std::countr_zero(rest);
    if (!messages_.has_ended(first_slot_ + transfer)) return false;
    pending_ &= ~(1U << transfer);
    if (steps_[transfer]->action == schedule::Action::receive)
      note_arrival(*steps_[transfer], messages_.arrival(first_slot_ + transfer));
  }
  return true;
}

void Transfers::note_arrival(const schedule::Step& step, Messages::Arrival arrival) {
  if (streams_ != nullptr) {
    const std::size_t room = streams_->room(step.to).size();
    if (arrival.size > room) require_size(step.peer, arrival, room);
    return streams_->set_size(step.to, Bytes{arrival.size});
  }
  const std::size_t expected = window_.bytes(step.chunks);
  if (!is_mover_) return require_size(step.peer, arrival, expected);
  const int chunk = step.chunks.first;
  if (arrival.size > expected) misfits_.sent_more = step.peer;
  if (!arrival.is_last) {
    if (!window_.is_last(chunk)) return;
    misfits_.sent_more = step.peer;
    messages_.drop_the_rest(step.peer);
  } else if (arrival.size <= expected && step.chunks.count == 1 &&
             (arrival.size < expected || !window_.is_last(chunk))) {
    misfits_.sent_less = step.peer;
    window_.cut_short(chunk, arrival.size);
  }
}

}  // namespace allfold::mpi
