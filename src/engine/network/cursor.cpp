#include "engine/network/cursor.hpp"

#include "kernels/move.hpp"

namespace allfold::engine {
namespace {

/// MPI would move the padding too, which is not ours to read or to write.
std::byte* wire_view(const memory::Payload& payload, const ConstBuffer& buffer) {
  if (buffer.count.is_zero() || payload.has_padding()) return nullptr;
  return const_cast<std::byte*>(payload.view(buffer));
}

}  // namespace

Cursor::Cursor(memory::Payload& payload, const Call& call, int rank, int ranks)
    : payload_{payload},
      call_{call},
      rank_{rank},
      ranks_{ranks},
      is_mover_{only_moves(call.kind)},
      has_shares_{has_shares(call.kind)},
      divides_input_{traits_of(call.kind).send.has_shares(rank == call.root)},
      divides_output_{traits_of(call.kind).receive.has_shares(rank == call.root)},
      first_incoming_{divides_input_ && divides_output_ ? ranks : 0},
      unit_{payload.unit_size().value()},
      input_{wire_view(payload, call.send)},
      output_{wire_view(payload, call.receive)} {
  measure();
}

void Cursor::measure() {
  ends_.clear();
  if (!divides_input_ && !divides_output_) {
    const bool sends = traits_of(call_.kind).send.counts(rank_ == call_.root);
    longest_ = payload_.units_in(sends ? call_.send : ConstBuffer(call_.receive)).value();
    return;
  }
  const auto length_of = [&](int chunk) {
    const bool goes_out = divides_input_ && chunk < ranks_;
    return payload_.units_in(goes_out ? input_of(chunk) : ConstBuffer(output_of(chunk))).value();
  };
  const int own = rank_ + first_incoming_;
  longest_ = length_of(own);
  const std::size_t kept = divides_output_ ? payload_.units_in(input_of(rank_)).value() : longest_;
  if (!call_.shares_vary && kept == longest_) return;
  ends_.resize(ranks_ + first_incoming_);
  for (int chunk = 0; chunk < std::ssize(ends_); ++chunk) ends_[chunk] = length_of(chunk);
  longest_ = std::ranges::max(ends_);
  if (divides_output_) ends_[own] = std::min(ends_[own], kept);
}

Bytes Cursor::start(const schedule::Choice& choice) {
  if (std::exchange(was_cut_short_, false)) measure();
  if (input_ != nullptr) input_ = call_.send.layout->first_byte(const_cast<void*>(call_.send.base));
  if (output_ != nullptr) output_ = call_.receive.layout->first_byte(call_.receive.base);
  start_ = 0;
  stride_ = std::min(choice.chunk_length.value(), longest_);
  span_ = has_shares_ ? stride_ : stride_ * choice.shape.chunks;
  return Bytes{stride_ * unit_};
}

void Cursor::advance() {
  start_ += span_;
  if (has_shares_ && !is_past_end()) stride_ = std::min(stride_, longest_ - start_);
}

ConstBuffer Cursor::input_of(int chunk) const {
  return divides_input_ ? call_.send_block(chunk < ranks_ ? chunk : chunk - ranks_) : call_.send;
}

Buffer Cursor::output_of(int chunk) const {
  return divides_output_ ? call_.receive_block(chunk - first_incoming_) : call_.receive;
}

std::byte* Cursor::share_start(schedule::Place place, int chunk) const {
  const ConstBuffer share =
      place == schedule::in_input ? input_of(chunk) : ConstBuffer(output_of(chunk));
  return const_cast<std::byte*>(share.layout->first_byte(share.base));
}

void Cursor::copy(const schedule::Step& step) const {
  const schedule::Range chunks = chunks_of(step);
  for (int index = 0; index < chunks.count; ++index) {
    const int chunk = chunks.first + index;
    const std::size_t size = units(chunk) * unit_;
    if (size == 0) continue;
    const Count first{first_unit(chunk)};
    if (step.from == schedule::in_input && input_ == nullptr) {
      payload_.encode(input_of(chunk), first, {address(step.to, chunks, index), size});
    } else if (step.to == schedule::in_output && output_ == nullptr) {
      payload_.decode({address(step.from, chunks, index), size}, output_of(chunk), first);
    } else {
      kernels::move_bytes(address(step.from, chunks, index), address(step.to, chunks, index), size);
    }
  }
}

void Cursor::combine(const schedule::Step& step) const {
  for (int index = 0; index < step.chunks.count; ++index) {
    const Count count{units(step.chunks.first + index)};
    if (count.is_zero()) continue;
    payload_.combine(address(step.from, step.chunks, index),
                     address(step.right, step.chunks, index), address(step.to, step.chunks, index),
                     count);
  }
}

const std::byte* Cursor::read(int chunk, std::byte* room) const {
  if (input_ != nullptr) return address(schedule::in_input, {chunk, 1});
  payload_.encode(input_of(chunk), Count{first_unit(chunk)}, {room, units(chunk) * unit_});
  return room;
}

void Cursor::write(int chunk, const std::byte* target) const {
  if (output_ != nullptr) return;
  payload_.decode({target, units(chunk) * unit_}, output_of(chunk), Count{first_unit(chunk)});
}

void Cursor::cut_short(int chunk, std::size_t size) {
  was_cut_short_ = true;
  ends_.resize(has_shares_ ? ranks_ + first_incoming_ : 1, longest_);
  ends_[has_shares_ ? chunk : 0] = first_unit(chunk) + size / unit_;
}

}  // namespace allfold::engine
