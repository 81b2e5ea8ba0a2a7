#include "mpi/collectives.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/pass_through.hpp"
#include "mpi/reduce_local.hpp"
#include "mpi/status.hpp"
#include "preload/entry.hpp"

namespace allfold::preload {
namespace {

using Reducing = mpi::ReductionArguments;
using Moving = mpi::MoveArguments;

/// Gives MPI's status if the call could go straight to it.
[[gnu::always_inline]] inline std::optional<int> pass_while_young(const Reducing& arguments,
                                                                  mpi::CommunicatorState& state) {
  const auto& [kind, send, receive, amount, type, own_op, root] = arguments;
  const auto passage = mpi::passage_of(arguments, state);
  if (!passage || (send == MPI_IN_PLACE && kind != Collective::allreduce) ||
      passage->input_size > mpi::native_window || state.earns_set_up(passage->input_size)) {
    return {};
  }
  const auto count = static_cast<int>(amount.count.bits());
  if (kind == Collective::reduce) {
    return PMPI_Reduce(send, receive, count, type.handle, passage->op, root, state.handle());
  }
  const auto function = kind == Collective::allreduce ? PMPI_Allreduce
                        : kind == Collective::scan    ? PMPI_Scan
                        : kind == Collective::exscan  ? PMPI_Exscan
                                                      : PMPI_Reduce_scatter_block;
  return function(send, receive, count, type.handle, passage->op, state.handle());
}

[[gnu::always_inline]] inline int pass_bytes(const Moving& arguments, int size, MPI_Comm comm) {
  return mpi::move_equal_shares(arguments.kind, arguments.send, size, arguments.receive, size,
                                MPI_BYTE, arguments.root, comm);
}

[[gnu::always_inline]] inline std::optional<int> pass_while_young(const Moving& arguments,
                                                                  mpi::CommunicatorState& state) {
  const int size = mpi::plain_share_size(arguments, state);
  if (size == 0 || state.earns_set_up(Bytes{})) return {};
  return pass_bytes(arguments, size, state.handle());
}

constexpr std::optional<int> pass_across_nodes(const Reducing& /*arguments*/,
                                               const auto& /*state*/) {
  return {};
}

[[gnu::always_inline]] inline std::optional<int> pass_across_nodes(const Moving& arguments,
                                                                   mpi::CommunicatorState& state) {
  if (!state.network().has_nothing_for_movers()) return {};
  const int size = mpi::plain_share_size(arguments, state);
  if (size == 0) return {};
  return pass_bytes(arguments, size, state.handle());
}

/// Runs a collective. `native` makes the program's own call on other buffers.
template <class Arguments, class Native>
[[gnu::always_inline]] inline int collective(Function function, MPI_Comm comm,
                                             const Arguments& arguments, const Native& native) {
  if (is_switched_off(function, comm, arguments)) {
    return passed_on(function, standing_of(function), native(arguments.send, arguments.receive));
  }
  if (mpi::CommunicatorState* state = mpi::passable(comm, start());
      state != nullptr && state->size() > 1) {
    if (!state->is_set_up()) {
      if (const auto status = pass_while_young(arguments, *state))
        return passed_on(function, mpi::Route::young_communicator, *status);
    } else if (const auto status = pass_across_nodes(arguments, *state)) {
      return passed_on(function, mpi::Route::mpi_is_faster, *status);
    }
  }
  if (mpi::is_left_to_mpich(arguments)) {
    return passed_on(function, mpi::Route::beyond_the_standard,
                     native(arguments.send, arguments.receive));
  }
  return serve(function, comm, [&] {
    // Copies, so that the lines above need no argument in memory.
    const Native own_call{native};
    const mpi::NativeCall call{own_call};
    const Arguments given{arguments};
    if (reaches_another_job(comm)) [[unlikely]] {
      mpi::check(call(given.send, given.receive));
      return mpi::Route::other_job;
    }
    if (given.send == given.receive) [[unlikely]]
      return mpi::perform(mpi::with_alias_in_place(given, comm), {comm, {}, &call});
    return mpi::perform(given, {comm, {}, &call});
  });
}

}  // namespace

#define ALLFOLD_FORM(name) name
#define ALLFOLD_COUNT int
#define ALLFOLD_DISPLACEMENT int
#include "preload/blocking-inl.hpp"

#ifdef ALLFOLD_HAS_LARGE_COUNTS
#define ALLFOLD_FORM(name) name##_c
#define ALLFOLD_COUNT MPI_Count
#define ALLFOLD_DISPLACEMENT MPI_Aint
#include "preload/blocking-inl.hpp"  // NOLINT(readability-duplicate-include)
#endif

}  // namespace allfold::preload
