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

/// Gives a rank that sent more than fits, or -1.
int run_short_steps(std::span<const schedule::Step> steps, const ShortCall& call, std::byte* slots,
                    MPI_Comm comm) {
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
  int overflowed_by = -1;
  const auto note_arrival = [&](int result, const MPI_Status& status) {
    if (call.kernel != nullptr) return check_private(result);
    if (was_truncated(result) || status.MPI_TAG == tag_of_others) overflowed_by = status.MPI_SOURCE;
    if (status.MPI_TAG == tag_of_others) drop_the_rest(status.MPI_SOURCE, comm);
  };

  std::array<MPI_Request, schedule::max_transfers> requests;
  unsigned pending = 0;
  unsigned receives = 0;
  MPI_Status status{};
  const auto await = [&](unsigned transfers) {
    for (unsigned rest = transfers & pending; rest != 0; rest &= rest - 1) {
      const int transfer = std::countr_zero(rest);
      const int result = PMPI_Wait(&requests[transfer], &status);
      (receives >> transfer & 1) != 0 ? note_arrival(result, status) : check_private(result);
    }
    pending &= ~transfers;
    receives &= ~transfers;
  };
  const auto length = static_cast<int>(size);
  const int wanted_tag = call.kernel != nullptr ? tag_of_last : MPI_ANY_TAG;
  for (const schedule::Step& step : steps) {
    await(step.awaits);
    MPI_Request* request = &requests[step.transfer];
    if (step.action == combine) {
      call.kernel(from(step, step.from), from(step, step.right), to(step, step.to), call.units);
    } else if (step.action == copy) {
      kernels::move_bytes(from(step, step.from), to(step, step.to), size);
    } else if (!is_awaited_at_once(step, steps)) {
      check_private(step.action == send ? PMPI_Isend(from(step, step.from), length, MPI_BYTE,
                                                     step.peer, tag_of_last, comm, request)
                                        : PMPI_Irecv(to(step, step.to), length, MPI_BYTE, step.peer,
                                                     wanted_tag, comm, request));
      pending |= 1U << step.transfer;
      receives |= (step.action == receive ? 1U : 0U) << step.transfer;
    } else if (step.action == send) {
      check_private(
          PMPI_Send(from(step, step.from), length, MPI_BYTE, step.peer, tag_of_last, comm));
    } else {
      note_arrival(
          PMPI_Recv(to(step, step.to), length, MPI_BYTE, step.peer, wanted_tag, comm, &status),
          status);
    }
  }
  await(pending);
  return overflowed_by;
}

}  // namespace

bool try_short_schedule(CommunicatorState& state, const ShortCall& call) {
  Network& network = state.network();
  Link* link = network.open_link();
  if (link == nullptr || link->is_busy) return false;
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
  std::byte* slots = link->scratch(call.unit_size.times(call.units).times(program.schedule.slots));
  link->is_busy = true;
  const int overflowed_by = run_short_steps(program.schedule.steps, call, slots, link->handle());
  link->is_busy = false;
  if (overflowed_by >= 0) refuse_overflow(overflowed_by);
  return true;
}

}  // namespace allfold::mpi
