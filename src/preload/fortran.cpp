// The Fortran routines that would otherwise go straight to PMPI. In Open MPI that is all of them.
// In MPICH it is those of mpi_f08 that take no buffer.
#include "preload/entry.hpp"
#include "preload/fortran_arguments.hpp"
#include "preload/requests.hpp"

namespace allfold::preload::fortran {
namespace {

template <std::size_t N>
int pass_on(void* routine, const std::array<void*, N>& arguments) {
  return std::apply([&](auto... address) { return call_fortran(routine, address...); }, arguments);
}

/// The MPI's own routine keeps the work on statuses, indices and logicals.
template <Use use, bool takes_array, std::size_t N>
int pass_on_requests(void* routine, const std::array<void*, N>& arguments) {
  const auto* requests = static_cast<const MPI_Fint*>(arguments[takes_array ? 1 : 0]);
  return use_requests(
      use, takes_array ? integer(arguments[0]) : 1,
      [&](int index) { return PMPI_Request_f2c(requests[index]); },
      [&] { return pass_on(routine, arguments); });
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define ALLFOLD_EACH_0(F)
#define ALLFOLD_EACH_1(F) F(a1)
#define ALLFOLD_EACH_2(F) ALLFOLD_EACH_1(F) F(a2)
#define ALLFOLD_EACH_3(F) ALLFOLD_EACH_2(F) F(a3)
#define ALLFOLD_EACH_4(F) ALLFOLD_EACH_3(F) F(a4)
#define ALLFOLD_EACH_5(F) ALLFOLD_EACH_4(F) F(a5)
#define ALLFOLD_EACH_6(F) ALLFOLD_EACH_5(F) F(a6)
#define ALLFOLD_EACH_7(F) ALLFOLD_EACH_6(F) F(a7)
#define ALLFOLD_EACH_8(F) ALLFOLD_EACH_7(F) F(a8)
#define ALLFOLD_EACH_9(F) ALLFOLD_EACH_8(F) F(a9)
#define ALLFOLD_PARAMETER(name) void *name,
#define ALLFOLD_ARGUMENT(name) name,

/// A routine of `arity` arguments and `ierror`, which mpi_f08 may leave out.
#define ALLFOLD_SYMBOL(symbol, arity, ...)                                                 \
  ALLFOLD_REPLACES void symbol(ALLFOLD_EACH_##arity(ALLFOLD_PARAMETER) MPI_Fint* ierror) { \
    start();                                                                               \
    const std::array<void*, arity> arguments{ALLFOLD_EACH_##arity(ALLFOLD_ARGUMENT)};      \
    [[maybe_unused]] const auto original = [] {                                            \
      static void* const routine = find_in_mpi(#symbol);                                   \
      return routine;                                                                      \
    };                                                                                     \
    const int status = __VA_ARGS__;                                                        \
    if (ierror != nullptr) *ierror = status;                                               \
  }

#ifdef OPEN_MPI
#define ALLFOLD_ROUTINE(name, ...) \
  ALLFOLD_SYMBOL(name##_, __VA_ARGS__) ALLFOLD_SYMBOL(name##_f08_, __VA_ARGS__)
#else
#define ALLFOLD_ROUTINE(name, ...) ALLFOLD_SYMBOL(name##_f08_, __VA_ARGS__)
// Without these, a program of another MPI would crash before we could refuse it.
ALLFOLD_SYMBOL(mpi_init_, 0, after_init(pass_on(original(), arguments)))
ALLFOLD_SYMBOL(mpi_init_thread_, 2, after_init(pass_on(original(), arguments)))
#endif

#define ALLFOLD_AS_IN_C(name, arity, function) \
  ALLFOLD_ROUTINE(name, arity, call_c(function, arguments))
#define ALLFOLD_ON_REQUESTS(name, arity, use, takes_array) \
  ALLFOLD_ROUTINE(name, arity, pass_on_requests<Use::use, takes_array>(original(), arguments))

ALLFOLD_ROUTINE(mpi_init, 0, after_init(pass_on(original(), arguments)))
ALLFOLD_ROUTINE(mpi_init_thread, 2, after_init(pass_on(original(), arguments)))
ALLFOLD_AS_IN_C(mpi_finalize, 0, MPI_Finalize)
ALLFOLD_AS_IN_C(mpi_op_free, 1, MPI_Op_free)
ALLFOLD_AS_IN_C(mpi_comm_set_info, 2, MPI_Comm_set_info)
ALLFOLD_AS_IN_C(mpi_comm_dup_with_info, 3, MPI_Comm_dup_with_info)
#ifdef ALLFOLD_HAS_SESSIONS
ALLFOLD_AS_IN_C(mpi_session_init, 3, MPI_Session_init)
ALLFOLD_AS_IN_C(mpi_session_finalize, 1, MPI_Session_finalize)
#endif

ALLFOLD_ON_REQUESTS(mpi_wait, 2, complete, false)
ALLFOLD_ON_REQUESTS(mpi_test, 3, complete, false)
ALLFOLD_ON_REQUESTS(mpi_waitall, 3, complete, true)
ALLFOLD_ON_REQUESTS(mpi_testall, 4, complete, true)
ALLFOLD_ON_REQUESTS(mpi_waitany, 4, complete, true)
ALLFOLD_ON_REQUESTS(mpi_testany, 5, complete, true)
ALLFOLD_ON_REQUESTS(mpi_waitsome, 5, complete, true)
ALLFOLD_ON_REQUESTS(mpi_testsome, 5, complete, true)
ALLFOLD_ON_REQUESTS(mpi_request_get_status, 3, inspect, false)
ALLFOLD_ON_REQUESTS(mpi_request_free, 1, free, false)
ALLFOLD_ON_REQUESTS(mpi_start, 1, start, false)
ALLFOLD_ON_REQUESTS(mpi_startall, 2, start, true)

#ifdef OPEN_MPI
#ifdef ALLFOLD_HAS_PERSISTENT_COLLECTIVES
#define ALLFOLD_INIT_AS_IN_C(name, ...) ALLFOLD_AS_IN_C(mpi_##name##_init, __VA_ARGS__)
#else
#define ALLFOLD_INIT_AS_IN_C(name, ...) ALLFOLD_AS_IN_C(mpix_##name##_init, __VA_ARGS__)
#endif

/// The last three are the arities of the blocking, the nonblocking and the persistent form.
#define ALLFOLD_REDUCTION(name, Name, blocking, nonblocking, persistent) \
  ALLFOLD_AS_IN_C(mpi_##name, blocking, MPI_##Name)                      \
  ALLFOLD_AS_IN_C(mpi_i##name, nonblocking, MPI_I##name)                 \
  ALLFOLD_INIT_AS_IN_C(name, persistent, ALLFOLD_PERSISTENT(MPI, Name))

ALLFOLD_REDUCTION(allreduce, Allreduce, 6, 7, 8)
ALLFOLD_REDUCTION(reduce, Reduce, 7, 8, 9)
ALLFOLD_REDUCTION(reduce_scatter, Reduce_scatter, 6, 7, 8)
ALLFOLD_REDUCTION(reduce_scatter_block, Reduce_scatter_block, 6, 7, 8)
ALLFOLD_REDUCTION(scan, Scan, 6, 7, 8)
ALLFOLD_REDUCTION(exscan, Exscan, 6, 7, 8)
ALLFOLD_AS_IN_C(mpi_reduce_local, 5, MPI_Reduce_local)
ALLFOLD_AS_IN_C(mpi_bcast, 5, MPI_Bcast)
ALLFOLD_AS_IN_C(mpi_gather, 8, MPI_Gather)
ALLFOLD_AS_IN_C(mpi_gatherv, 9, MPI_Gatherv)
ALLFOLD_AS_IN_C(mpi_scatter, 8, MPI_Scatter)
ALLFOLD_AS_IN_C(mpi_scatterv, 9, MPI_Scatterv)
ALLFOLD_AS_IN_C(mpi_allgather, 7, MPI_Allgather)
ALLFOLD_AS_IN_C(mpi_allgatherv, 8, MPI_Allgatherv)
#endif
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

}  // namespace allfold::preload::fortran
