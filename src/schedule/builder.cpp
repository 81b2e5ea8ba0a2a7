#include "schedule/builder.hpp"

#include <bit>

namespace allfold::schedule {

Builder::Builder(Collective kind, Access access, bool has_streams)
    : kind_{kind}, access_{access}, has_streams_{has_streams} {
  // The result then lies across other shares, at a distance that only the executor knows.
  if (kind == Collective::reduce_scatter && access.in_place) access_.output_is_wire = false;
}

Value Builder::spare(Range chunks) {
  return {std::exchange(schedule_.slots, schedule_.slots + chunks.count), chunks};
}

Value Builder::read(Value value, Value room) {
  if (is_wire(value)) return value;
  copy(value, room.holding(value.chunks));
  return room.holding(value.chunks);
}

Value Builder::target(Value sink, Value room) const {
  return is_wire(sink) ? sink : room.holding(sink.chunks);
}

bool Builder::is_wire(Value value) const {
  if (value.place >= 0) return true;
  // Pieces of several shares do not lie side by side.
  if (value.place == nowhere || (has_shares(kind_) && value.chunks.count > 1)) return false;
  return value.place == in_input ? access_.input_is_wire : access_.output_is_wire;
}

bool Builder::overlap(Value one, Value other) const {
  if (one.place == nowhere || other.place == nowhere) return false;
  if (one.place >= 0 || other.place >= 0) {
    return one.place >= 0 && other.place >= 0 &&
           Range{one.place, one.chunks.count}.overlaps({other.place, other.chunks.count});
  }
  if (one.place == other.place) return one.chunks.overlaps(other.chunks);
  return access_.in_place &&
         (kind_ == Collective::reduce_scatter || one.chunks.overlaps(other.chunks));
}

void Builder::send(Value value, int peer) {
  add({.action = Action::send, .peer = peer, .chunks = value.chunks, .from = value.place});
}

void Builder::receive(Value value, int peer) {
  add({.action = Action::receive, .peer = peer, .chunks = value.chunks, .to = value.place});
}

void Builder::combine(Value left, Value right, Value out) {
  add({.action = Action::combine,
       .chunks = out.chunks,
       .from = left.place,
       .right = right.place,
       .to = out.place});
}

void Builder::copy(Value from, Value to) {
  if (from.place == to.place ||
      (from.place == in_input && overlap(from, to) && kind_ != Collective::reduce_scatter)) {
    return;
  }
  add({.action = Action::copy, .chunks = to.chunks, .from = from.place, .to = to.place});
}

void Builder::node_step(Action action, Value from, Value to, int local_root) {
  add({.action = action,
       .peer = local_root,
       .chunks = from.place == nowhere ? to.chunks : from.chunks,
       .from = from.place,
       .to = to.place});
}

void Builder::add(Step step) {
  if (step.chunks.count == 0) return;
  if (has_streams_ && step.chunks.count > 1) {
    for (int chunk = step.chunks.first; chunk < step.chunks.end(); ++chunk) {
      const auto at = [&](Place place) { return Value{place, step.chunks}.part({chunk, 1}).place; };
      add({step.action, 0, 0, step.peer, {chunk, 1}, at(step.from), at(step.right), at(step.to)});
    }
    return;
  }
  step.awaits = std::exchange(due_, 0);
  for (unsigned rest = under_way_; rest != 0; rest &= rest - 1) {
    const int transfer = std::countr_zero(rest);
    const Step& earlier = schedule_.steps[started_by_[transfer]];
    const bool arrives = earlier.action == Action::receive;
    const Value busy{arrives ? earlier.to : earlier.from, earlier.chunks};
    const auto touches = [&](Place place) { return overlap(busy, {place, step.chunks}); };
    if (touches(step.to) || (arrives && (touches(step.from) || touches(step.right)))) {
      step.awaits |= static_cast<Transfers>(1U << transfer);
    }
  }
  under_way_ &= static_cast<Transfers>(~step.awaits);
  if (step.action == Action::send || step.action == Action::receive) {
    step.transfer = free_transfer(step);
    under_way_ |= static_cast<Transfers>(1U << step.transfer);
    started_by_[step.transfer] = schedule_.steps.size();
  }
  schedule_.steps.push_back(step);
}

/// If all numbers are taken, `step` waits for the oldest transfer.
std::uint8_t Builder::free_transfer(Step& step) {
  const int vacant = std::countr_one(under_way_);
  if (vacant < max_transfers) return static_cast<std::uint8_t>(vacant);
  const auto oldest = std::ranges::min_element(started_by_) - started_by_.begin();
  step.awaits |= static_cast<Transfers>(1U << oldest);
  return static_cast<std::uint8_t>(oldest);
}

}  // namespace allfold::schedule
