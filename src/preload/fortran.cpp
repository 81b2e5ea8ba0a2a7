// Fortran's start and end, requests and collectives.
#include "preload/fortran_routine.hpp"
#include "preload/requests.hpp"
#include "preload/roll_call.hpp"

namespace allfold::preload::fortran {
namespace {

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
#define ALLFOLD_ON_REQUESTS(name, arity, use, takes_array) \
  ALLFOLD_ROUTINE(name, arity, pass_on_requests<Use::use, takes_array>(original(), arguments))

ALLFOLD_ROUTINE(mpi_init, 0, after_init(pass_on(original(), arguments)))
ALLFOLD_ROUTINE(mpi_init_thread, 2, after_init(pass_on(original(), arguments)))
ALLFOLD_AS_IN_C(mpi_finalize, 0, MPI_Finalize)
ALLFOLD_AS_IN_C(mpi_op_free, 1, MPI_Op_free)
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

ALLFOLD_ON_REQUESTS(mpi_wait, 2, complete, false)
ALLFOLD_ON_REQUESTS(mpi_test, 3, complete, false)
ALLFOLD_ON_REQUESTS(mpi_waitall, 3, complete, true)
ALLFOLD_ON_REQUESTS(mpi_testall, 4, complete, true)
ALLFOLD_ON_REQUESTS(mpi_waitany, 4, complete, true)
ALLFOLD_ON_REQUESTS(mpi_testany, 5, complete, true)
ALLFOLD_ON_REQUESTS(mpi_waitsome, 5, complete, true)
ALLFOLD_ON_REQUESTS(mpi_testsome, 5, complete, true)
ALLFOLD_ON_REQUESTS(mpi_request_get_status, 3, inspect, false)
#ifdef ALLFOLD_HAS_STATUS_OF_MANY
ALLFOLD_ON_REQUESTS(mpi_request_get_status_any, 5, inspect, true)
ALLFOLD_ON_REQUESTS(mpi_request_get_status_all, 4, inspect, true)
ALLFOLD_ON_REQUESTS(mpi_request_get_status_some, 5, inspect, true)
#endif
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
