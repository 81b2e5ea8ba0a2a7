#include "mpi/network/window.hpp"

#include "kernels/move.hpp"

namespace allfold::mpi {
namespace {

/// MPI would move the padding too, which is not ours to read or to write.
std::byte* wire_view(const memory::Payload& payload, const ConstBuffer& buffer) {
  if (buffer.count.is_zero() || payload.has_padding()) return nullptr;
  return const_cast<std::byte*>(payload.view(buffer));
}

}  // namespace

Window::Window(memory::Payload& payload, const Call& call, int rank, int ranks)
    : payload_{payload},
      call_{call},
      ranks_{ranks},
      has_shares_{schedule::has_shares(call.kind)},
      unit_{payload.unit_size().value()},
      input_{wire_view(payload, call.send)},
      output_{wire_view(payload, call.receive)} {
  using enum Collective;
  const bool is_root = rank == call.root;
  if (call.kind == reduce_scatter || (call.kind == scatter && is_root)) {
    divided_ = schedule::in_input;
  } else if (call.kind == allgather || (call.kind == gather && is_root)) {
    divided_ = schedule::in_output;
  }
  if (divided_ != schedule::nowhere) {
    measure_shares(rank);
  } else {
    const bool only_receives = !is_root && (call.kind == bcast || call.kind == scatter);
    longest_ = payload.units_in(only_receives ? ConstBuffer(call.receive) : call.send).value();
  }
}

void Window::measure_shares(int rank) {
  const bool is_input = divided_ == schedule::in_input;
  const ConstBuffer whole = is_input ? call_.send : ConstBuffer(call_.receive);
  const auto measure = [&](int share) {
    return payload_.units_in({whole.base, call_.shares.of(share).count, whole.layout}).value();
  };
  longest_ = measure(rank);
  if (call_.shares_vary) {
    ends_.resize(ranks_);
    for (int share = 0; share < ranks_; ++share) ends_[share] = measure(share);
    longest_ = std::ranges::max(ends_);
  }
  if (is_input) return;
  if (const std::size_t own = payload_.units_in(call_.send).value(); own < end_of(rank)) {
    ends_.resize(ranks_, longest_);
    ends_[rank] = own;
  }
}

Bytes Window::start(const schedule::Plan& plan) {
  stride_ = std::min(plan.chunk_length.value(), longest_);
  span_ = has_shares_ ? stride_ : stride_ * plan.shape.chunks;
  return Bytes{stride_ * unit_};
}

void Window::advance() {
  start_ += span_;
  if (has_shares_ && !is_past_end()) stride_ = std::min(stride_, longest_ - start_);
}

ConstBuffer Window::input_of(int chunk) const {
  return divided_ == schedule::in_input ? call_.send_block(chunk) : call_.send;
}

Buffer Window::output_of(int chunk) const {
  return divided_ == schedule::in_output ? call_.receive_block(chunk) : call_.receive;
}

std::byte* Window::share_start(int chunk) const {
  const ConstBuffer share =
      divided_ == schedule::in_input ? input_of(chunk) : ConstBuffer(output_of(chunk));
  return const_cast<std::byte*>(share.layout->first_byte(share.base));
}

void Window::copy(const schedule::Step& step) const {
  for (int index = 0; index < step.chunks.count; ++index) {
    const int chunk = step.chunks.first + index;
    const std::size_t size = units(chunk) * unit_;
    if (size == 0) continue;
    const Count first{first_unit(chunk)};
    if (step.from == schedule::in_input && input_ == nullptr) {
      payload_.encode(input_of(chunk), first, {address(step.to, step.chunks, index), size});
    } else if (step.to == schedule::in_output && output_ == nullptr) {
      payload_.decode({address(step.from, step.chunks, index), size}, output_of(chunk), first);
    } else {
      kernels::move_bytes(address(step.from, step.chunks, index),
                          address(step.to, step.chunks, index), size);
    }
  }
}

void Window::combine(const schedule::Step& step) const {
  for (int index = 0; index < step.chunks.count; ++index) {
    const Count count{units(step.chunks.first + index)};
    if (count.is_zero()) continue;
    payload_.combine(address(step.from, step.chunks, index),
                     address(step.right, step.chunks, index), address(step.to, step.chunks, index),
                     count);
  }
}

const std::byte* Window::read(int chunk, std::byte* room) const {
  if (input_ != nullptr) return address(schedule::in_input, {chunk, 1});
  payload_.encode(input_of(chunk), Count{first_unit(chunk)}, {room, units(chunk) * unit_});
  return room;
}

void Window::write(int chunk, const std::byte* target) const {
  if (output_ != nullptr) return;
  payload_.decode({target, units(chunk) * unit_}, output_of(chunk), Count{first_unit(chunk)});
}

void Window::cut_short(int chunk, std::size_t size) {
  ends_.resize(has_shares_ ? ranks_ : 1, longest_);
  ends_[has_shares_ ? chunk : 0] = first_unit(chunk) + size / unit_;
}

}  // namespace allfold::mpi
