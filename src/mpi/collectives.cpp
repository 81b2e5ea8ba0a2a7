#include "mpi/collectives.hpp"

#include "mpi/diagnosis/diagnosis.hpp"
#include "mpi/mpich_rules.hpp"

namespace allfold::mpi {
namespace {

/// A rank that takes no part need not know the type and the op. If it does, the MPI may refuse
/// them.
bool names_arithmetic(const ReductionArguments& given) {
  return given.type.handle != MPI_DATATYPE_NULL && given.op.handle != MPI_OP_NULL;
}
bool names_arithmetic(const MoveArguments& /*given*/) { return false; }

/// Gives `go` the arguments and the communicator's state, unless the MPI must get the call
/// untouched.
template <class Arguments>
[[gnu::always_inline]] inline Reason admit(const Arguments& given, const Caller& caller,
                                           const auto& go) {
  const auto leave_to_mpi = [&](Reason reason) { return check((*caller.own_call)()), reason; };
  const bool is_drop_in = caller.own_call != nullptr;
  if (is_drop_in && is_left_to_mpich(given)) return leave_to_mpi(Reason::beyond_the_standard);
  CommunicatorState& comm = CommunicatorState::of(caller.comm);
  // A process without the drop-in needs each call untouched: even a forwarded one may differ.
  if (is_drop_in && !comm.is_within_job()) return leave_to_mpi(Reason::other_job);
  std::optional<Arguments> changed;
  if (is_drop_in && given.send == given.receive) changed = with_alias_in_place(given, caller.comm);
  const Arguments& arguments = changed ? *changed : given;
  if (diagnosis::is_on() && caller.timing == Timing::blocking)
    diagnosis::examine(arguments, caller);
  if (comm.is_inter() && arguments.root == MPI_PROC_NULL && !names_arithmetic(arguments))
    return leave_to_mpi(Reason::intercommunicator);
  return go(arguments, comm);
}

template <class Arguments>
[[gnu::noinline]] std::shared_ptr<PreparedCall> prepare_to_keep(const Arguments& arguments,
                                                                const Caller& caller,
                                                                CommunicatorState& comm) {
  auto call = std::make_shared<PreparedCall>(arguments, caller, comm);
  if (!comm.may_recall() || caller.timing == Timing::persistent || diagnosis::is_on()) return call;
  const auto key = CallKey::of(arguments, caller, comm.rank());
  if (key && call->make_movable(arguments.send, arguments.receive))
    comm.recent_calls.add(*key, call, [](const PreparedCall& old) { return old.has_freed_type(); });
  return call;
}

}  // namespace

template <class Arguments>
[[gnu::flatten]] Reason perform_anew(const Arguments& given, const Caller& caller) {
  return admit(given, caller, [&](const Arguments& arguments, CommunicatorState& comm) {
    const auto run = [&](PreparedCall& call) { return call.run(), call.reason(); };
    if (comm.may_recall() && comm.recent_calls.admits())
      return run(*prepare_to_keep(arguments, caller, comm));
    PreparedCall call{arguments, caller, comm};
    return run(call);
  });
}

template <class Arguments>
Prepared defer_anew(const Arguments& given, const Caller& caller) {
  std::shared_ptr<PreparedCall> call;
  const Reason reason =
      admit(given, caller, [&](const Arguments& arguments, CommunicatorState& comm) {
        return (call = prepare_to_keep(arguments, caller, comm))->reason();
      });
  return {reason, std::move(call)};
}

template Reason perform_anew(const ReductionArguments&, const Caller&);
template Reason perform_anew(const MoveArguments&, const Caller&);
template Prepared defer_anew(const ReductionArguments&, const Caller&);
template Prepared defer_anew(const MoveArguments&, const Caller&);

}  // namespace allfold::mpi
