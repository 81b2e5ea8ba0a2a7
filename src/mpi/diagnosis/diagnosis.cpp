#include "mpi/diagnosis/diagnosis.hpp"

#include "mpi/diagnosis/comparison.hpp"
#include "mpi/diagnosis/watch.hpp"

namespace allfold::mpi::diagnosis {
namespace {

template <class Arguments>
void examine_call(const Arguments& arguments, const Caller& caller) {
  CommunicatorState& state = CommunicatorState::of(caller.comm);
  Watch& watch = Watch::of(state);
  watch.await_everyone();
  if (!settings().check) return;

  const Roster& roster = watch.roster();
  Testimony own;
  std::exception_ptr bad_argument;
  std::optional<Error> complaint;
  try {
    own = testify(arguments, caller, state, roster);
    own.statement.tolerance = {caller.options.error_bound, caller.options.fill};
  } catch (const Error& error) {
    bad_argument = std::current_exception();
    complaint.emplace(ErrorCode::mismatch, fmt::format("{} has a bad argument: {}",
                                                       roster.name(roster.self()), error.what()));
  }
  complaint = first_complaint(watch.everyone(), complaint);
  if (bad_argument) std::rethrow_exception(bad_argument);
  if (!complaint) {
    std::vector<Statement> statements = exchange(watch.everyone(), own.statement, roster);
    require_one_call(statements, roster);
    if (arguments.kind == Collective::alltoall) exchange_offers(watch.everyone(), own, statements);
    complaint = first_complaint(watch.everyone(), compare_shares(own, statements, roster));
  }
  if (complaint) fail(complaint->code(), "{}", complaint->what());
}

}  // namespace

void examine(const ReductionArguments& arguments, const Caller& caller) {
  examine_call(arguments, caller);
}

void examine(const MoveArguments& arguments, const Caller& caller) {
  examine_call(arguments, caller);
}

}  // namespace allfold::mpi::diagnosis
