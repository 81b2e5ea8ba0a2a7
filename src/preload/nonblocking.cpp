// The nonblocking and persistent reductions.
#include "mpi/mpich_rules.hpp"
#include "mpi/pass_through.hpp"
#include "mpi/status.hpp"
#include "preload/entry.hpp"
#include "preload/requests.hpp"

namespace allfold::preload {
namespace {

template <class Integer>
mpi::Amount amount_of(Integer count) {
  return {count};
}

template <class Integer>
mpi::Amount amount_of(const Integer* counts) {
  return {.counts = counts};
}

[[gnu::noinline]] int defer_in_general(Function function, const mpi::ReductionArguments& given,
                                       MPI_Comm comm, const MPI_Info* info, MPI_Request* request,
                                       FunctionRef<int(MPI_Op)> native) {
  if (mpi::is_left_to_mpich(given)) {
    return passed_on(function, mpi::Route::beyond_the_standard, native(given.op.handle));
  }
  return serve(function, comm, [&] {
    if (reaches_another_job(comm)) {
      mpi::check(native(given.op.handle));
      return mpi::Route::other_job;
    }
    const mpi::ReductionArguments arguments = mpi::with_alias_in_place(given, comm);
    const mpi::Caller caller{comm, {.fill = mpi::CommunicatorState::of(comm).policy().fill}};
    // Open MPI keeps no hold on the op and the type of a persistent request.
    const bool needs_hold = info != nullptr && !mpi::builtin_op(arguments.op);
    const bool is_as_given = !needs_hold && arguments.send == given.send;
    const auto op = !is_as_given ? std::nullopt : mpi::op_to_forward(arguments, caller);
    if (op || request == nullptr) {
      mpi::check(native(op.value_or(arguments.op.handle)));
    } else {
      *request = track(function, std::make_unique<mpi::PendingReduction>(arguments, caller), info);
    }
    return mpi::Route::nonblocking;
  });
}

using InfoOrNull = const MPI_Info*;

/// `info` is null for a nonblocking call. `native` makes the program's own call with another op.
template <class Native>
[[gnu::always_inline]] inline int defer(Function function, const mpi::ReductionArguments& arguments,
                                        MPI_Comm comm, const MPI_Info* info, MPI_Request* request,
                                        const Native& native) {
  if (is_switched_off(function, comm, arguments)) {
    return passed_on(function, standing_of(function), native(arguments.op.handle));
  }
  if (const mpi::CommunicatorState* state = mpi::passable(comm, start())) {
    if (const auto passage = mpi::passage_of(arguments, *state)) {
      return passed_on(function, mpi::Route::nonblocking, native(passage->op));
    }
  }
  return defer_in_general(function, mpi::ReductionArguments{arguments}, comm, info, request,
                          Native{native});
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ALLFOLD_NOTHING(...)
#define ALLFOLD_KEPT(...) __VA_ARGS__
#define ALLFOLD_PASTED(name, suffix) name##suffix

/// One function. `IF_ROOT` and `IF_INFO` keep or drop what goes with those two arguments.
#define ALLFOLD_DEFERRED(name, native, suffix, function, kind, Amount, amount, IF_ROOT, IF_INFO) \
  ALLFOLD_REPLACES int ALLFOLD_PASTED(name, suffix)(                                             \
      const void* sendbuf, void* recvbuf, Amount amount, MPI_Datatype datatype, MPI_Op op,       \
      IF_ROOT(int root, ) MPI_Comm comm, IF_INFO(MPI_Info info, ) MPI_Request* request) {        \
    return defer(                                                                                \
        Function::function,                                                                      \
        {Collective::kind, sendbuf, recvbuf, amount_of(amount), datatype, op IF_ROOT(, root)},   \
        comm, InfoOrNull{IF_INFO(&info)}, request, [&](MPI_Op chosen) {                          \
          return ALLFOLD_PASTED(native, suffix)(sendbuf, recvbuf, amount, datatype, chosen,      \
                                                IF_ROOT(root, ) comm, IF_INFO(info, ) request);  \
        });                                                                                      \
  }

#define ALLFOLD_BOTH_FORMS(Name, name, kind, Amount, amount, IF_ROOT, suffix)                 \
  ALLFOLD_DEFERRED(MPI_I##name, PMPI_I##name, suffix, i##name, kind, Amount, amount, IF_ROOT, \
                   ALLFOLD_NOTHING)                                                           \
  ALLFOLD_DEFERRED(ALLFOLD_PERSISTENT(MPI, Name), ALLFOLD_PERSISTENT(PMPI, Name), suffix,     \
                   name##_init, kind, Amount, amount, IF_ROOT, ALLFOLD_KEPT)

#define ALLFOLD_ALL_DEFERRED(Integer, suffix)                                                    \
  ALLFOLD_BOTH_FORMS(Allreduce, allreduce, allreduce, Integer, count, ALLFOLD_NOTHING, suffix)   \
  ALLFOLD_BOTH_FORMS(Reduce, reduce, reduce, Integer, count, ALLFOLD_KEPT, suffix)               \
  ALLFOLD_BOTH_FORMS(Reduce_scatter, reduce_scatter, reduce_scatter, const Integer*, recvcounts, \
                     ALLFOLD_NOTHING, suffix)                                                    \
  ALLFOLD_BOTH_FORMS(Reduce_scatter_block, reduce_scatter_block, reduce_scatter, Integer,        \
                     recvcount, ALLFOLD_NOTHING, suffix)                                         \
  ALLFOLD_BOTH_FORMS(Scan, scan, scan, Integer, count, ALLFOLD_NOTHING, suffix)                  \
  ALLFOLD_BOTH_FORMS(Exscan, exscan, exscan, Integer, count, ALLFOLD_NOTHING, suffix)
// NOLINTEND(bugprone-macro-parentheses)

ALLFOLD_ALL_DEFERRED(int, )
#ifdef ALLFOLD_HAS_LARGE_COUNTS
ALLFOLD_ALL_DEFERRED(MPI_Count, _c)
#endif

}  // namespace allfold::preload
