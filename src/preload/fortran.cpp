// Fortran's start and end, requests and collectives.
#include "preload/completion.hpp"
#include "preload/fortran_routine.hpp"
#include "preload/roll_call.hpp"

namespace allfold::preload::fortran {
namespace {

template <std::size_t N>
using Addresses = std::array<void*, N>;

int* as_integers(void* address) { return static_cast<int*>(address); }

template <bool takes_array, std::size_t N>
Requests requests_in(const Addresses<N>& arguments) {
  return Requests::of_fortran(takes_array ? integer(arguments[0]) : 1,
                              arguments[takes_array ? 1 : 0]);
}

template <Use use, bool takes_array, std::size_t N>
int on_all(void* routine, const Addresses<N>& arguments) {
  const auto native = [&] { return pass_on(routine, arguments); };
  if (!has_active_calls()) return native();
  return complete_all(use, requests_in<takes_array>(arguments),
                      use == Use::wait ? nullptr : as_integers(arguments[N - 2]), native);
}

/// The arguments are those of MPI_TESTANY, and `look` is the routine that takes them.
int on_any(Use use, void* look, const Addresses<5>& arguments, NativeFunction native) {
  if (!has_active_calls()) return native();
  return complete_some(
      use, requests_in<true>(arguments),
      {as_integers(arguments[2]), as_integers(arguments[3]), nullptr},
      [&] { return pass_on(look, arguments); }, native);
}

int look_for_any(Use use, void* routine, const Addresses<5>& arguments) {
  return on_any(use, routine, arguments, [&] { return pass_on(routine, arguments); });
}

int wait_for_any(void* look, void* routine, const Addresses<4>& arguments) {
  MPI_Fint flag = 0;
  return on_any(Use::wait, look, {arguments[0], arguments[1], arguments[2], &flag, arguments[3]},
                [&] { return pass_on(routine, arguments); });
}

int on_some(Use use, void* look, void* routine, const Addresses<5>& arguments) {
  const auto native = [&] { return pass_on(routine, arguments); };
  if (!has_active_calls()) return native();
  return complete_some(
      use, requests_in<true>(arguments),
      {as_integers(arguments[3]), nullptr, as_integers(arguments[2])},
      [&] { return pass_on(look, arguments); }, native);
}

template <auto ours, bool takes_array, std::size_t N>
int on_handles(void* routine, const Addresses<N>& arguments) {
  const auto native = [&] { return pass_on(routine, arguments); };
  return has_calls() ? ours(requests_in<takes_array>(arguments), native) : native();
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
/// The MPI's routine that tests what this one waits for.
#define ALLFOLD_TESTING_TWIN                                               \
  [name = __func__] {                                                      \
    static void* const routine =                                           \
        original_routine(std::string{name}.replace(4, 4, "test").c_str()); \
    return routine;                                                        \
  }()

ALLFOLD_ROUTINE(mpi_init, 0, after_init(pass_on(original(), arguments)))
ALLFOLD_ROUTINE(mpi_init_thread, 2, after_init(pass_on(original(), arguments)))
ALLFOLD_AS_IN_C(mpi_finalize, 0, MPI_Finalize)
ALLFOLD_AS_IN_C(mpi_op_free, 1, MPI_Op_free)
ALLFOLD_AS_IN_C(mpi_comm_dup, 2, MPI_Comm_dup)
ALLFOLD_AS_IN_C(mpi_comm_free, 1, MPI_Comm_free)
ALLFOLD_AS_IN_C(mpi_comm_disconnect, 1, MPI_Comm_disconnect)
ALLFOLD_AS_IN_C(mpi_comm_set_info, 2, MPI_Comm_set_info)
ALLFOLD_AS_IN_C(mpi_comm_dup_with_info, 3, MPI_Comm_dup_with_info)
#ifdef ALLFOLD_HAS_SESSIONS
ALLFOLD_AS_IN_C(mpi_session_init, 3, MPI_Session_init)
ALLFOLD_AS_IN_C(mpi_session_finalize, 1, MPI_Session_finalize)

/// The new communicator is the last of `arity` arguments. A string's length follows `ierror`.
#define ALLFOLD_FROM_GROUP(symbol, arity)                                                       \
  ALLFOLD_REPLACES void symbol(ALLFOLD_EACH_##arity(ALLFOLD_PARAMETER) MPI_Fint* ierror,        \
                               std::size_t length) {                                            \
    static const auto routine = reinterpret_cast<decltype(&symbol)>(original_routine(#symbol)); \
    MPI_Fint status = MPI_SUCCESS;                                                              \
    routine(ALLFOLD_EACH_##arity(ALLFOLD_ARGUMENT) & status, length);                           \
    if (status == MPI_SUCCESS) after_creation_from_group(PMPI_Comm_f2c(integer(a##arity)));     \
    if (ierror != nullptr) *ierror = status;                                                    \
  }
ALLFOLD_FROM_GROUP(mpi_comm_create_from_group_f08_, 5)
ALLFOLD_FROM_GROUP(mpi_intercomm_create_from_groups_f08_, 8)
#ifdef OPEN_MPI
ALLFOLD_FROM_GROUP(mpi_comm_create_from_group_, 5)
ALLFOLD_FROM_GROUP(mpi_intercomm_create_from_groups_, 8)
#endif
#endif

ALLFOLD_ROUTINE(mpi_wait, 2, on_all<Use::wait, false>(original(), arguments))
ALLFOLD_ROUTINE(mpi_test, 3, on_all<Use::test, false>(original(), arguments))
ALLFOLD_ROUTINE(mpi_request_get_status, 3, on_all<Use::inspect, false>(original(), arguments))
ALLFOLD_ROUTINE(mpi_waitall, 3, on_all<Use::wait, true>(original(), arguments))
ALLFOLD_ROUTINE(mpi_testall, 4, on_all<Use::test, true>(original(), arguments))
ALLFOLD_ROUTINE(mpi_waitany, 4, wait_for_any(ALLFOLD_TESTING_TWIN, original(), arguments))
ALLFOLD_ROUTINE(mpi_testany, 5, look_for_any(Use::test, original(), arguments))
ALLFOLD_ROUTINE(mpi_waitsome, 5, on_some(Use::wait, ALLFOLD_TESTING_TWIN, original(), arguments))
ALLFOLD_ROUTINE(mpi_testsome, 5, on_some(Use::test, original(), original(), arguments))
#ifdef ALLFOLD_HAS_STATUS_OF_MANY
ALLFOLD_ROUTINE(mpi_request_get_status_all, 4, on_all<Use::inspect, true>(original(), arguments))
ALLFOLD_ROUTINE(mpi_request_get_status_any, 5, look_for_any(Use::inspect, original(), arguments))
ALLFOLD_ROUTINE(mpi_request_get_status_some, 5,
                on_some(Use::inspect, original(), original(), arguments))
#endif
ALLFOLD_ROUTINE(mpi_request_free, 1, on_handles<free_request, false>(original(), arguments))
ALLFOLD_ROUTINE(mpi_start, 1, on_handles<start_all, false>(original(), arguments))
ALLFOLD_ROUTINE(mpi_startall, 2, on_handles<start_all, true>(original(), arguments))

#ifdef ALLFOLD_HAS_PERSISTENT_COLLECTIVES
#define ALLFOLD_INIT_AS_IN_C(name, ...) ALLFOLD_AS_IN_C(mpi_##name##_init, __VA_ARGS__)
#else
#define ALLFOLD_INIT_AS_IN_C(name, ...) ALLFOLD_AS_IN_C(mpix_##name##_init, __VA_ARGS__)
#endif

/// The last three are the arities of the blocking, the nonblocking and the persistent form.
#define ALLFOLD_ALL_TIMINGS(name, Name, blocking, nonblocking, persistent) \
  ALLFOLD_AS_IN_C(mpi_##name, blocking, MPI_##Name)                        \
  ALLFOLD_AS_IN_C(mpi_i##name, nonblocking, MPI_I##name)                   \
  ALLFOLD_INIT_AS_IN_C(name, persistent, ALLFOLD_PERSISTENT(MPI, Name))

ALLFOLD_ALL_TIMINGS(barrier, Barrier, 1, 2, 3)
#ifdef OPEN_MPI
ALLFOLD_ALL_TIMINGS(allreduce, Allreduce, 6, 7, 8)
ALLFOLD_ALL_TIMINGS(reduce, Reduce, 7, 8, 9)
ALLFOLD_ALL_TIMINGS(reduce_scatter, Reduce_scatter, 6, 7, 8)
ALLFOLD_ALL_TIMINGS(reduce_scatter_block, Reduce_scatter_block, 6, 7, 8)
ALLFOLD_ALL_TIMINGS(scan, Scan, 6, 7, 8)
ALLFOLD_ALL_TIMINGS(exscan, Exscan, 6, 7, 8)
ALLFOLD_ALL_TIMINGS(bcast, Bcast, 5, 6, 7)
ALLFOLD_ALL_TIMINGS(gather, Gather, 8, 9, 10)
ALLFOLD_ALL_TIMINGS(gatherv, Gatherv, 9, 10, 11)
ALLFOLD_ALL_TIMINGS(scatter, Scatter, 8, 9, 10)
ALLFOLD_ALL_TIMINGS(scatterv, Scatterv, 9, 10, 11)
ALLFOLD_ALL_TIMINGS(allgather, Allgather, 7, 8, 9)
ALLFOLD_ALL_TIMINGS(allgatherv, Allgatherv, 8, 9, 10)
ALLFOLD_ALL_TIMINGS(alltoall, Alltoall, 7, 8, 9)
ALLFOLD_ALL_TIMINGS(alltoallv, Alltoallv, 9, 10, 11)
ALLFOLD_AS_IN_C(mpi_reduce_local, 5, MPI_Reduce_local)
#endif
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

}  // namespace allfold::preload::fortran
