#include "mpi/collectives.hpp"

#include "memory/copy_payload.hpp"
#include "mpi/checked_move.hpp"
#include "mpi/checked_reduction.hpp"
#include "mpi/diagnosis/diagnosis.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/native_reduction.hpp"
#include "mpi/network/across_nodes.hpp"
#include "mpi/shortcut.hpp"
#include "mpi/status.hpp"
#include "node/collectives.hpp"

namespace allfold::mpi {
namespace {

/// Serves the call, or touches nothing and says why not. `credit` is the same on all ranks.
Route try_to_serve(CommunicatorState& state, memory::Payload& payload, const Call& call,
                   const Caller& caller, Bytes credit) {
  const bool may_forward = caller.native != nullptr;
  if (!state.is_set_up() && may_forward && !state.earns_set_up(credit))
    return Route::young_communicator;
  state.set_up();
  node::Channel* channel = state.channel();
  if (channel == nullptr || !node::carries(*channel, payload, call.kind)) {
    return perform_across_nodes(state, payload, call, may_forward);
  }
  node::perform(*channel, payload, call);
  return Route::served;
}

Route forward(Route reason, const Caller& caller, const void* send, void* receive) {
  if (caller.native == nullptr)
    fail(ErrorCode::out_of_memory, "neither shared memory nor a communicator context could be had");
  check((*caller.native)(send, receive));
  return reason;
}

/// Whether every rank can tell that there is nothing to move.
bool moves_nothing(const Call& call) {
  if (call.shares_vary && call.kind != Collective::allgather) return false;
  return call.send.size().is_zero() && call.receive.size().is_zero();
}

void move_to_self(memory::Payload& payload, const Call& call) {
  if (call.in_place || call.kind == Collective::bcast) return;
  if (call.kind == Collective::scatter) {
    memory::copy_payload(payload, call.send_block(0), call.receive);
  } else {
    memory::copy_payload(payload, call.send, call.receive_block(0));
  }
}

[[gnu::noinline]] Route reduce_in_general(const ReductionArguments& arguments, const Caller& caller,
                                          CommunicatorState& state) {
  if (diagnosis::is_on()) diagnosis::examine(arguments, caller);
  if (state.is_inter() && arguments.root == MPI_PROC_NULL) {
    return forward(Route::intercommunicator, caller, arguments.send, arguments.receive);
  }
  const CheckedReduction checked{arguments, state, caller.options};
  const Call& call = checked.call;
  Route route = Route::intercommunicator;
  if (!state.is_inter()) {
    const Bytes size = call.send.size();
    if (size.is_zero()) return Route::served;
    if (state.size() == 1) {
      if (!call.in_place)
        kernels::copy(*call.send.layout, call.send.base, call.receive.base, call.receive.count);
      return Route::served;
    }
    route = try_to_serve(state, checked.reduction.payload(), call, caller, size);
    if (route == Route::served) return route;
  }
  if (caller.native != nullptr && may_forward_as_it_is(checked) &&
      mpi_accepts_buffers(arguments, state.is_inter()))
    return forward(route, caller, arguments.send, arguments.receive);
  reduce_natively(checked, state);
  return route;
}

}  // namespace

Route perform(const ReductionArguments& arguments, const Caller& caller) {
  CommunicatorState& state = CommunicatorState::of(caller.comm);
  if (const auto route = take_shortcut(arguments, caller, state)) return *route;
  return reduce_in_general(arguments, caller, state);
}

Route perform(const MoveArguments& arguments, const Caller& caller) {
  if (diagnosis::is_on()) diagnosis::examine(arguments, caller);
  CommunicatorState& state = CommunicatorState::of(caller.comm);
  if (state.is_inter())
    return forward(Route::intercommunicator, caller, arguments.send, arguments.receive);
  CheckedMove checked{arguments, state};
  const Call& call = checked.call;
  Bytes sent = call.receive.size();
  if (is_mpich && caller.native != nullptr) {
    refuse_alias_as_mpich_does(arguments, call);
    checked.call.sent_size = &sent;
  }
  if (moves_nothing(call)) return Route::served;
  memory::BytePayload payload;
  if (state.size() == 1) {
    move_to_self(payload, call);
    return Route::served;
  }
  // Sizes earn no credit here, as not every rank knows them.
  const Route route = try_to_serve(state, payload, call, caller, Bytes{});
  if (sent < call.receive.size()) {
    fail(ErrorCode::mismatch, "the root sent {} bytes, but this rank expects {}", sent.value(),
         call.receive.size().value());
  }
  return route == Route::served ? route : forward(route, caller, arguments.send, arguments.receive);
}

}  // namespace allfold::mpi
