#include "mpi/collectives.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/pass_through.hpp"
#include "mpi/reduce_local.hpp"
#include "preload/entry.hpp"

namespace allfold::preload {
namespace {

using Reducing = mpi::ReductionArguments;
using Moving = mpi::MoveArguments;

/// Gives MPI's status if the call could go straight to it.
[[gnu::always_inline]] inline std::optional<int> pass_while_young(const Reducing& arguments,
                                                                  mpi::CommunicatorState& state,
                                                                  const auto& /*native*/) {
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

[[gnu::always_inline]] inline std::optional<int> pass_while_young(const Moving& arguments,
                                                                  mpi::CommunicatorState& state,
                                                                  const auto& native) {
  if (!mpi::is_plain_move(arguments, state) || state.earns_set_up(Bytes{})) return {};
  return native(arguments.send, arguments.receive);
}

constexpr bool is_left_to_the_network(const Reducing& /*arguments*/, const auto& /*state*/) {
  return false;
}

[[gnu::always_inline]] inline bool is_left_to_the_network(const Moving& arguments,
                                                          mpi::CommunicatorState& state) {
  return state.network().has_nothing_for_movers() && mpi::is_plain_move(arguments, state);
}

/// Runs a collective. `native` makes the program's own call on other buffers.
template <class Arguments, class Native>
[[gnu::always_inline]] inline int collective(Function function, MPI_Comm comm,
                                             const Arguments& arguments, const Native& native) {
  if (is_switched_off(function, comm, arguments)) {
    return passed_on(function, mpi::Route::switched_off, native(arguments.send, arguments.receive));
  }
  if (mpi::CommunicatorState* state = mpi::passable(comm, start());
      state != nullptr && state->size() > 1) {
    if (!state->is_set_up()) {
      if (const auto status = pass_while_young(arguments, *state, native))
        return passed_on(function, mpi::Route::young_communicator, *status);
    } else if (is_left_to_the_network(arguments, *state)) {
      return passed_on(function, mpi::Route::mpi_is_faster,
                       native(arguments.send, arguments.receive));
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
    return mpi::perform(Arguments{arguments}, {comm, {}, &call});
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
