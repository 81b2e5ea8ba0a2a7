#include "mpi/network/across_nodes.hpp"

#include "mpi/network/executor.hpp"

namespace allfold::mpi {
namespace {

/// Fits a slot of any channel. Nodes differ in size, and all must choose alike.
constexpr Bytes largest_unit_within_nodes{32 << 10};

}  // namespace

Route perform_across_nodes(CommunicatorState& state, memory::Payload& payload, const Call& call,
                           bool may_forward) {
  Network& network = state.network();
  if (may_forward && only_moves(call.kind) && network.has_nothing_for_movers()) {
    return Route::mpi_is_faster;
  }
  Window window{payload, call, state.rank(), state.size()};
  const bool is_size_shared = !call.shares_vary || !has_root(call.kind);
  const schedule::Problem problem{
      .kind = call.kind,
      .root = has_root(call.kind) ? call.root : 0,
      .units = is_size_shared ? window.longest() : Count{},
      .unit_size = payload.unit_size(),
      .commutes = payload.commutes() || only_moves(call.kind),
      .shares_vary = call.shares_vary,
      .may_use_nodes =
          state.node_channel() != nullptr && payload.unit_size() <= largest_unit_within_nodes};
  const Network::Program& program = network.program_for(problem, window.access());
  if (may_forward && program.plan.mpi_is_level) return Route::mpi_is_faster;
  Link* link = network.link(may_forward);
  if (link == nullptr) return Route::no_resources;
  execute(program.plan, program.schedule, window, *link, state.node_channel());
  return Route::served;
}

}  // namespace allfold::mpi
