#pragma once

#include "mpi/prepared_call.hpp"

/// The collectives behind both the C++ API and the drop-in. Each checks its arguments, throws
/// before it writes anything, and says who does the work.
namespace allfold::mpi {

struct Prepared {
  Reason reason;
  std::shared_ptr<PreparedCall> call;  ///< Null if the caller's own call has been made instead.
};

template <class Arguments>
Reason perform_anew(const Arguments& given, const Caller& caller);
template <class Arguments>
Prepared defer_anew(const Arguments& given, const Caller& caller);

/// An equal call that the communicator has seen, now on these buffers. Otherwise null.
template <class Arguments>
[[gnu::always_inline]] inline const std::shared_ptr<PreparedCall>* recall(
    const Arguments& arguments, const Caller& caller, CommunicatorState* comm) {
  if (comm == nullptr || !comm->may_recall()) return nullptr;
  const auto key = CallKey::of(arguments, caller, comm->rank());
  if (!key) return nullptr;
  const auto* known =
      comm->recent_calls.find(*key, [&](const PreparedCall& call) __attribute__((always_inline)) {
        return call.has_current_types() && call.has_lists_of(arguments);
      });
  if (known == nullptr || !(*known)->move_to(arguments.send, arguments.receive)) return nullptr;
  const bool is_outgrown = (*known)->reason() == Reason::young_communicator &&
                           comm->earns_set_up((*known)->checked().signature);
  return is_outgrown ? nullptr : known;
}

/// A blocking call.
template <class Arguments>
[[gnu::always_inline]] inline Reason perform(const Arguments& arguments, const Caller& caller) {
  CommunicatorState* comm = CommunicatorState::known(caller.comm);
  if (const auto* known = recall(arguments, caller, comm)) [[likely]] {
    (*known)->run();
    return (*known)->reason();
  }
  // Copies, so that the lines above need no argument in memory.
  return perform_anew(Arguments{arguments}, Caller{caller});
}

/// Starts a nonblocking call, or makes a persistent one.
template <class Arguments>
[[gnu::always_inline]] inline Prepared defer(const Arguments& arguments, const Caller& caller) {
  const auto* known = recall(arguments, caller, CommunicatorState::known(caller.comm));
  Prepared prepared = known != nullptr ? Prepared{(*known)->reason(), *known}
                                       : defer_anew(Arguments{arguments}, Caller{caller});
  if (prepared.call && caller.timing == Timing::nonblocking) prepared.call->start();
  return prepared;
}

}  // namespace allfold::mpi
