#include "mpi/network/short_schedule.hpp"

#include <bit>

#include "kernels/move.hpp"
#include "mpi/network/transfers.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

void run_short_steps(std::span<const schedule::Step> steps, const node::ShortFold& fold,
                     std::byte* slots, MPI_Comm comm) {
  using enum schedule::Action;
  std::array<MPI_Request, schedule::max_transfers> requests;
  unsigned pending = 0;
  const auto await = [&](unsigned transfers) {
    for (unsigned rest = transfers & pending; rest != 0; rest &= rest - 1) {
      check_private(PMPI_Wait(&requests[std::countr_zero(rest)], MPI_STATUS_IGNORE));
    }
    pending &= ~transfers;
  };
  const auto to = [&](schedule::Place place) {
    return place < 0 ? fold.receive : slots + place * fold.size;
  };
  const auto from = [&](schedule::Place place) {
    return place == schedule::in_input ? fold.send : to(place);
  };
  const auto size = static_cast<int>(fold.size);
  for (const schedule::Step& step : steps) {
    await(step.awaits);
    if (step.action == combine) {
      fold.kernel(from(step.from), from(step.right), to(step.to), fold.count);
    } else if (step.action == copy) {
      kernels::move_bytes(from(step.from), to(step.to), fold.size);
    } else if (is_awaited_at_once(step, steps)) {
      check_private(step.action == send
                        ? PMPI_Send(from(step.from), size, MPI_BYTE, step.peer, tag_of_last, comm)
                        : PMPI_Recv(to(step.to), size, MPI_BYTE, step.peer, tag_of_last, comm,
                                    MPI_STATUS_IGNORE));
    } else {
      MPI_Request* request = &requests[step.transfer];
      check_private(
          step.action == send
              ? PMPI_Isend(from(step.from), size, MPI_BYTE, step.peer, tag_of_last, comm, request)
              : PMPI_Irecv(to(step.to), size, MPI_BYTE, step.peer, tag_of_last, comm, request));
      pending |= 1U << step.transfer;
    }
  }
  await(pending);
}

}  // namespace

bool try_short_schedule(CommunicatorState& state, Collective kind, int root, Bytes element_size,
                        const node::ShortFold& fold) {
  Network& network = state.network();
  Link* link = network.open_link();
  if (link == nullptr || link->is_busy) return false;
  const Network::Program& program =
      network.program_for({.kind = kind,
                           .root = has_root(kind) ? root : 0,
                           .units = Count{fold.count},
                           .unit_size = element_size,
                           .may_use_nodes = state.node_channel() != nullptr},
                          {true, true, fold.send == fold.receive && fold.role.operands != 0});
  const schedule::Plan& plan = program.plan;
  if (plan.shape.is_hierarchical || plan.shape.chunks != 1 ||
      plan.chunk_length.value() < fold.count) {
    return false;
  }
  std::byte* slots = link->scratch(Bytes{fold.size}.times(program.schedule.slots));
  link->is_busy = true;
  run_short_steps(program.schedule.steps, fold, slots, link->handle());
  link->is_busy = false;
  return true;
}

}  // namespace allfold::mpi
