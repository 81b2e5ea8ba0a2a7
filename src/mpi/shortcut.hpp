#pragma once

#include <optional>

#include "core/settings.hpp"
#include "mpi/arguments.hpp"
#include "mpi/buffers.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/native_reduction.hpp"
#include "mpi/network/short_schedule.hpp"
#include "mpi/pass_through.hpp"
#include "mpi/route.hpp"
#include "mpi/stamping.hpp"
#include "mpi/status.hpp"
#include "node/short_fold.hpp"

namespace allfold::mpi {

inline bool settings_allow_shortcuts() {
  static const bool allowed = settings().allows_shortcuts();
  return allowed;
}

[[gnu::always_inline]] inline bool asks_for_nothing(const Options& options) {
  return !options.reproducible && !options.error_bound && !options.fill &&
         options.stream == nullptr;
}

/// It errs towards yes, which only costs the general checks.
inline bool policy_may_apply(std::size_t count, const compression::Policy& policy) {
  return policy.fill || settings().compress_always ||
         count * sizeof(double) >= compression::Policy::threshold.value();
}

inline std::optional<Route> scatter_by_shortcut(const ReductionArguments& arguments,
                                                CommunicatorState& state,
                                                kernels::ArrayKernel kernel, Element element,
                                                Stamp stamp) {
  const std::size_t count = arguments.amount.count.bits();
  const std::size_t size = count * size_of(element).value();
  if (!are_plain_arrays(arguments.receive, arguments.send, size, state.size())) return std::nullopt;
  const auto* send = static_cast<const std::byte*>(arguments.send);
  auto* receive = static_cast<std::byte*>(arguments.receive);
  if (node::Channel* channel = state.channel()) {
    const node::ShortFold fold{send, receive, count, size, kernel};
    if (!fold.suits(*channel)) return std::nullopt;
    channel->run(stamp, [&] { fold.run_scattered(*channel); });
  } else if (!state.is_set_up() ||
             !try_short_schedule(state, {arguments.kind, 0, send, receive, count, size_of(element),
                                         kernel, false, stamp})) {
    return std::nullopt;
  }
  return Route::served;
}

/// For the C++ API across nodes. The drop-in leaves such calls to the MPI.
inline bool move_by_shortcut(const MoveArguments& arguments, const Caller& caller,
                             CommunicatorState& state) {
  if (caller.native != nullptr || !state.is_set_up() || state.channel() != nullptr ||
      !asks_for_nothing(caller.options) || !settings_allow_shortcuts() ||
      arguments.send_type.handle != arguments.receive_type.handle ||
      arguments.send == MPI_IN_PLACE || arguments.receive == MPI_IN_PLACE) {
    return false;
  }
  const int size = plain_share_size(arguments, state);
  if (size == 0) return false;
  using enum Collective;
  const Collective kind = arguments.kind;
  const bool is_root = state.rank() == arguments.root;
  const bool sends = is_root || kind == gather || kind == allgather;
  const bool receives = kind == gather ? is_root : kind != bcast || !is_root;
  const AnyType& type = arguments.send_type;
  const std::uint8_t code =
      moves_as_any_type(type.handle) ? Stamp::any_type : type_code(plain_element(type));
  return try_short_schedule(
      state, {kind, arguments.root, sends ? static_cast<const std::byte*>(arguments.send) : nullptr,
              receives ? static_cast<std::byte*>(arguments.receive) : nullptr,
              static_cast<std::size_t>(size), Bytes{1}, nullptr, false,
              stamp_of(kind, arguments.root, std::nullopt, code)});
}

/// For a call that the tuning table forwards, and whose arithmetic is trusted.
[[gnu::noinline]] inline std::optional<Route> forward_by_shortcut(
    const ReductionArguments& arguments, const Caller& caller, const CommunicatorState& state) {
  const auto passage = passage_of(arguments, state);
  if (!passage || passage->input_size > native_window ||
      (arguments.send == MPI_IN_PLACE && arguments.kind != Collective::allreduce)) {
    return std::nullopt;
  }
  check((*caller.native)(arguments.send, arguments.receive));
  return Route::mpi_is_faster;
}

/// The general checks take a third of a short call's time. So a reduction that is plainly valid
/// goes straight to the route that they would have chosen. Otherwise this gives nothing and does
/// nothing.
[[gnu::always_inline]] inline std::optional<Route> take_shortcut(
    const ReductionArguments& arguments, const Caller& caller, CommunicatorState& state) {
  const Element element = plain_element(arguments.type);
  const auto op = builtin_op(arguments.op);
  const auto count = static_cast<std::size_t>(arguments.amount.count.bits());
  if (!op || *op > maxloc || count - 1 >= native_window.value() || arguments.amount.varies() ||
      arguments.root < 0 || arguments.root >= state.size() || !asks_for_nothing(caller.options) ||
      (state.has_policy() && policy_may_apply(count * state.size(), state.policy())) ||
      !settings_allow_shortcuts()) {
    return std::nullopt;
  }
  const kernels::ArrayKernel kernel = kernels::active_kernels().array(*op, element);
  const bool is_narrow_float =
      element.value == Scalar::float16 || element.value == Scalar::bfloat16;
  if (kernel == nullptr || has_padding(element) || is_narrow_float) return std::nullopt;

  if (state.tuning() != nullptr && caller.native != nullptr) [[unlikely]] {
    const schedule::Rule* rule =
        state.tuning()->rule_for(arguments.kind, Count{count} * size_of(element));
    if (rule != nullptr && rule->compresses == true && state.has_policy()) return std::nullopt;
    if (rule != nullptr && rule->forwards && mpi_arithmetic_is_trusted(*op, element)) {
      return forward_by_shortcut(arguments, caller, state);
    }
  }
  const Stamp stamp = caller.native != nullptr
                          ? Stamp{}
                          : stamp_of(arguments.kind, arguments.root, op, type_code(element));
  if (arguments.kind == Collective::reduce_scatter) {
    return scatter_by_shortcut(arguments, state, kernel, element, stamp);
  }
  const node::Role role = node::role_in(arguments.kind, arguments.root, state.rank(), state.size());
  const bool in_place = arguments.send == MPI_IN_PLACE && role.operands != 0;
  const void* send = in_place ? arguments.receive : arguments.send;
  if (in_place || role.operands == 0
          ? !is_plainly_valid(send)
          : !are_plainly_separate(send, arguments.receive, Count{count}, element)) {
    return std::nullopt;
  }

  if (memory::is_on_device(send) || (role.operands != 0 && memory::is_on_device(arguments.receive)))
    return std::nullopt;

  const node::ShortFold fold{static_cast<const std::byte*>(send),
                             static_cast<std::byte*>(arguments.receive),
                             count,
                             count * size_of(element).value(),
                             kernel,
                             role};
  if (node::Channel* channel = state.channel()) {
    if (!fold.suits(*channel)) return std::nullopt;
    channel->run(stamp, [&] { fold.run(*channel); });
    return Route::served;
  }
  if (state.is_set_up()) {
    const ShortCall call{
        arguments.kind, arguments.root,   fold.send, role.operands != 0 ? fold.receive : nullptr,
        count,          size_of(element), kernel,    in_place,
        stamp};
    if (!try_short_schedule(state, call)) return std::nullopt;
    return Route::served;
  }
  if (caller.native == nullptr || state.is_inter() || state.size() == 1 ||
      !may_forward_as_it_is(arguments.kind, in_place, *op, element, Bytes{fold.size}) ||
      !mpi_accepts_buffers(arguments, false) || state.earns_set_up(Bytes{fold.size})) {
    return std::nullopt;
  }
  check((*caller.native)(arguments.send, arguments.receive));
  return Route::young_communicator;
}

}  // namespace allfold::mpi
