#include "mpi/collectives.hpp"

#include "memory/copy_payload.hpp"
#include "mpi/checked_move.hpp"
#include "mpi/checked_reduction.hpp"
#include "mpi/compression/compressed_call.hpp"
#include "mpi/device/local.hpp"
#include "mpi/device/staging.hpp"
#include "mpi/diagnosis/diagnosis.hpp"
#include "mpi/forwarded_move.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/native_reduction.hpp"
#include "mpi/network/dispatch.hpp"
#include "mpi/shortcut.hpp"
#include "mpi/stamping.hpp"
#include "mpi/status.hpp"
#include "mpi/tuning/routing.hpp"
#include "node/collectives.hpp"

namespace allfold::mpi {
namespace {

/// How one rank's data can travel.
struct Carriers {
  memory::Payload& payload;
  const memory::StagedPayload* staged;
  const Reduction* reduction;  ///< Null for a mover.
};

bool try_on_devices(CommunicatorState& state, const Carriers& carriers, const Call& call) {
  const auto work =
      carriers.reduction != nullptr ? carriers.reduction->device_work() : DeviceWork{};
  return work && state.device_route().try_perform(call, *work, carriers.staged);
}

/// Serves the call, or touches nothing and says why not. `credit` is the same on all ranks.
Route try_to_serve(CommunicatorState& state, const Carriers& carriers, const Call& call,
                   const Caller& caller, Bytes credit) {
  const bool may_forward = caller.native != nullptr;
  if (!may_forward) ++state.plain_calls;
  if (!state.is_set_up() && may_forward && !state.earns_set_up(credit))
    return Route::young_communicator;
  if (!may_forward) state.set_up();
  if (!state.try_set_up()) return Route::no_resources;
  if (may_forward && tuning::forwards(call, carriers.reduction, state)) return Route::mpi_is_faster;
  node::Channel* channel = state.channel();
  if (channel == nullptr || !node::carries(*channel, carriers.payload, call.kind)) {
    return perform_on(state.network(), state.node_channel(), carriers.payload, call, may_forward);
  }
  if (!DeviceRoute::holds_a_vote(call) || !try_on_devices(state, carriers, call))
    node::perform(*channel, carriers.payload, call);
  return Route::served;
}

void require_native(const Caller& caller) {
  if (caller.native == nullptr)
    fail(ErrorCode::out_of_memory, "neither shared memory nor a communicator context could be had");
}

Route forward(Route reason, const Caller& caller, const ReductionArguments& arguments) {
  check((*caller.native)(arguments.send, arguments.receive));
  return reason;
}

/// Whether every rank can tell that there is nothing to move.
bool moves_nothing(const Call& call) {
  if (call.shares_vary && call.kind != Collective::allgather) return false;
  return call.send.size().is_zero() && call.receive.size().is_zero();
}

/// A rank with nothing to move must still show that to one that has something. So it makes the
/// same call on a single byte.
Route meet_without_data(const Call& call, const Caller& caller, CommunicatorState& state) {
  if (call.stamp.is_empty() || state.size() == 1) return Route::served;
  std::vector<std::uint8_t> bytes(2 * static_cast<std::size_t>(state.size()));
  const AnyType byte{MPI_UINT8_T};
  const auto meet = [&](Call token, memory::Payload& payload) {
    token.stamp = call.stamp.with(0);
    return try_to_serve(state, {payload, nullptr, nullptr}, token, caller, Bytes{});
  };
  void* receive = &bytes[state.size()];
  if (only_moves(call.kind)) {
    memory::BytePayload payload;
    meet(CheckedMove{{call.kind, bytes.data(), {1}, byte, receive, {1}, byte, call.root}, state}
             .call,
         payload);
  } else {
    const CheckedReduction token{
        {call.kind, bytes.data(), receive, {1}, byte, max, call.root}, state, {}};
    meet(token.call, token.reduction.payload());
  }
  return Route::served;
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
    return forward(Route::intercommunicator, caller, arguments);
  }
  CheckedReduction checked{arguments, state, caller.options, state.channel()};
  if (caller.native == nullptr)
    checked.call.stamp = stamp_of(checked, caller.options, state.size());
  const Call& call = checked.call;
  const Reduction& reduction = checked.reduction;
  if (compression::is_asked_for(caller, state) &&
      compression::try_compressed(call, reduction.op(), caller, state)) {
    return Route::served;
  }
  if (!state.is_inter() && call.send.size().is_zero())
    return meet_without_data(call, caller, state);
  return with_staging(reduction.staged(), [&] {
    if (!state.is_inter() && state.size() == 1) {
      if (!call.in_place)
        combine_anywhere(replace, {call.send.base, call.receive.count, call.send.layout},
                         call.receive, caller.options);
      return Route::served;
    }
    const Route route =
        state.is_inter()
            ? Route::intercommunicator
            : try_to_serve(state, {reduction.payload(), reduction.staged(), &reduction}, call,
                           caller, call.send.size());
    if (route == Route::served) return route;
    if (caller.native != nullptr && may_forward_as_it_is(checked) &&
        mpi_accepts_buffers(arguments, state.is_inter()))
      return forward(route, caller, arguments);
    reduce_natively(checked, state);
    return route;
  });
}

Route try_to_move(const Call& call, const Caller& caller, CommunicatorState& state) {
  if (state.is_inter()) return Route::intercommunicator;
  if (compression::is_asked_for(caller, state) &&
      compression::try_compressed(call, std::nullopt, caller, state)) {
    return Route::served;
  }
  if (moves_nothing(call)) return meet_without_data(call, caller, state);
  memory::BytePayload bytes;
  const auto staged = stage(bytes, std::nullopt, call, state.size(), caller.options);
  memory::Payload& payload = staged ? static_cast<memory::Payload&>(*staged) : bytes;
  return with_staging(staged.get(), [&] {
    // Sizes earn no credit here, as not every rank knows them.
    if (state.size() > 1)
      return try_to_serve(state, {payload, staged.get(), nullptr}, call, caller, Bytes{});
    move_to_self(payload, call);
    return Route::served;
  });
}

/// This comes last, as the other ranks cannot know of it.
void require_own_block_to_fit(const CheckedMove& checked, int rank) {
  const Call& call = checked.call;
  if (!call.sizes_must_match || checked.blocks == 0) return;
  const bool scatters = call.kind == Collective::scatter;
  const Bytes sent = (scatters ? call.send_block(rank) : call.send).size();
  const Bytes room = (scatters ? call.receive : call.receive_block(rank)).size();
  if (sent == room) return;
  fail(ErrorCode::mismatch, "this rank sends itself {} bytes, but expects {}", sent.value(),
       room.value());
}

}  // namespace

Route perform(const ReductionArguments& arguments, const Caller& caller) {
  CommunicatorState& state = CommunicatorState::of(caller.comm);
  if (const auto route = take_shortcut(arguments, caller, state)) {
    if (caller.native == nullptr) ++state.plain_calls;
    return *route;
  }
  if (state.has_policy() && caller.native != nullptr) [[unlikely]] {
    return reduce_in_general(arguments, {caller.comm, {.fill = state.policy().fill}, caller.native},
                             state);
  }
  return reduce_in_general(arguments, caller, state);
}

Route perform(const MoveArguments& arguments, const Caller& caller) {
  if (diagnosis::is_on()) diagnosis::examine(arguments, caller);
  CommunicatorState& state = CommunicatorState::of(caller.comm);
  if (move_by_shortcut(arguments, caller, state)) {
    ++state.plain_calls;
    return Route::served;
  }
  if (state.is_inter() && arguments.root == MPI_PROC_NULL) {
    check((*caller.native)(arguments.send, arguments.receive));
    return Route::intercommunicator;
  }
  CheckedMove checked{arguments, state};
  if (caller.native == nullptr) {
    checked.call.sizes_must_match = true;
    checked.call.stamp = stamp_of(checked, state.size());
  } else if (is_mpich) {
    refuse_alias_as_mpich_does(arguments, checked.call);
    checked.call.sizes_must_match = arguments.kind == Collective::bcast;
  }
  const Route route = try_to_move(checked.call, caller, state);
  if (route != Route::served) {
    require_native(caller);
    forward_move(checked, state);
  }
  require_own_block_to_fit(checked, state.rank());
  return route;
}

}  // namespace allfold::mpi
