#include "mpi/network/short_schedule.hpp"

#include <bit>

#include "kernels/move.hpp"
#include "mpi/network/transfers.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

/// A rank that passes on a root's data, or data for it, must first learn how much has come.
bool are_short(std::span<const schedule::Step> steps, Collective kind) {
  bool has_received = false;
  for (const schedule::Step& step : steps) {
    if (step.chunks.count != 1 ||
        (has_received && has_root(kind) && only_moves(kind) && step.from != schedule::in_input &&
         step.action != schedule::Action::receive)) {
      return false;
    }
    has_received |= step.action == schedule::Action::receive;
  }
  return true;
}

Misfits run_short_steps(std::span<const schedule::Step> steps, const ShortCall& call,
                        std::byte* slots, Messages& messages) {
  using enum schedule::Action;
  const std::size_t size = call.units * call.unit_size.value();
  const bool divides_input =
      call.kind == Collective::reduce_scatter || call.kind == Collective::scatter;
  const bool divides_output = call.kind == Collective::gather || call.kind == Collective::allgather;
  const auto to = [&](const schedule::Step& step, schedule::Place place) {
    return place >= 0 ? slots + place * size
                      : call.receive + (divides_output ? step.chunks.first * size : 0);
  };
  const auto from = [&](const schedule::Step& step, schedule::Place place) -> const std::byte* {
    return place != schedule::in_input ? to(step, place)
                                       : call.send + (divides_input ? step.chunks.first * size : 0);
  };
  Misfits misfits;
  unsigned pending = 0;
  std::array<int, schedule::max_transfers> sources;  // Where `pending` says; -1 for a send.
  const auto await = [&](unsigned transfers) {
    for (unsigned rest = transfers & pending; rest != 0; rest &= rest - 1) {
      const int transfer = std::countr_zero(rest);
      messages.await(transfer);
      const int peer = sources[transfer];
      const Messages::Arrival arrival = messages.arrival(transfer);
      if (peer < 0 || (arrival.size == size && arrival.is_last)) continue;
      if (call.kernel != nullptr) require_size(peer, arrival, size);
      (arrival.size > size || !arrival.is_last ? misfits.sent_more : misfits.sent_less) = peer;
      if (!arrival.is_last) messages.drop_the_rest(peer);
    }
    pending &= ~transfers;
  };
  for (const schedule::Step& step : steps) {
    await(step.awaits);
    if (step.action == combine) {
      call.kernel(from(step, step.from), from(step, step.right), to(step, step.to), call.units);
    } else if (step.action == copy) {
      kernels::move_bytes(from(step, step.from), to(step, step.to), size);
    } else {
      step.action == send
          ? messages.send(step.transfer, step.peer, {from(step, step.from), size}, true)
          : messages.receive(step.transfer, step.peer, {to(step, step.to), size});
      pending |= 1U << step.transfer;
      sources[step.transfer] = step.action == send ? -1 : step.peer;
    }
  }
  await(pending);
  return misfits;
}

}  // namespace

bool try_short_schedule(CommunicatorState& state, const ShortCall& call) {
  Network& network = state.network();
  Link* link = network.open_link();
  if (link == nullptr) return false;
  const Network::Program& program =
      network.program_for({.kind = call.kind,
                           .root = has_root(call.kind) ? call.root : 0,
                           .units = Count{call.units},
                           .unit_size = call.unit_size,
                           .may_use_nodes = state.node_channel() != nullptr},
                          {call.send != nullptr, call.receive != nullptr, call.in_place});
  const schedule::Plan& plan = program.plan;
  if (plan.shape.is_hierarchical || (plan.shape.chunks != 1 && !schedule::has_shares(call.kind)) ||
      plan.chunk_length.value() < call.units || !are_short(program.schedule.steps, call.kind)) {
    return false;
  }
  const Bytes size = call.unit_size.times(call.units);
  const auto run = [&](Messages& messages) {
    std::byte* slots = link->scratch(size.times(program.schedule.slots));
    return run_short_steps(program.schedule.steps, call, slots, messages);
  };
  link->run(call.stamp.with(size.value()), state.node_channel(), run).refuse(true);
  return true;
}

}  // namespace allfold::mpi
