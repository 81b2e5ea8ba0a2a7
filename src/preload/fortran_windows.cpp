// Fortran's window routines. Each goes through the C function, so the languages share windows.
#include "mpi/mpich_rules.hpp"
#include "preload/fortran_routine.hpp"
#include "preload/window_table.hpp"

namespace allfold::preload::fortran {
namespace {

int get_window_attribute(void* routine, const std::array<void*, 4>& arguments) {
  const int status = pass_on(routine, arguments);
  if (status != MPI_SUCCESS) return status;
  MPI_Win win = PMPI_Win_f2c(integer(arguments[0]));
  // MPICH tells the languages apart by their keys.
  const int key = integer(arguments[1]) - (mpi::is_mpich ? 1 : 0);
  const auto found = true_attribute(win, key);
  if (!found) return status;
  // Fortran gets the number where C gets its address.
  MPI_Aint& value = *static_cast<MPI_Aint*>(arguments[2]);
  if (key == MPI_WIN_BASE) value = reinterpret_cast<MPI_Aint>(*found);
  if (key == MPI_WIN_SIZE) value = *static_cast<MPI_Aint*>(*found);
  if (key == MPI_WIN_CREATE_FLAVOR) value = *static_cast<int*>(*found);
  return status;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
ALLFOLD_SYMBOL(mpi_win_get_attr_, 4, get_window_attribute(original(), arguments))
ALLFOLD_SYMBOL(mpi_win_get_attr_f08_, 4, get_window_attribute(original(), arguments))

ALLFOLD_AS_IN_C(mpi_win_allocate, 6, MPI_Win_allocate)
ALLFOLD_AS_IN_C(mpi_win_allocate_shared, 6, MPI_Win_allocate_shared)
ALLFOLD_AS_IN_C(mpi_win_create_dynamic, 3, MPI_Win_create_dynamic)
ALLFOLD_AS_IN_C(mpi_win_shared_query, 5, MPI_Win_shared_query)
ALLFOLD_AS_IN_C(mpi_win_free, 1, MPI_Win_free)
ALLFOLD_AS_IN_C(mpi_win_fence, 2, MPI_Win_fence)
ALLFOLD_AS_IN_C(mpi_win_post, 3, MPI_Win_post)
ALLFOLD_AS_IN_C(mpi_win_start, 3, MPI_Win_start)
ALLFOLD_AS_IN_C(mpi_win_complete, 1, MPI_Win_complete)
ALLFOLD_AS_IN_C(mpi_win_wait, 1, MPI_Win_wait)
ALLFOLD_AS_IN_C(mpi_win_test, 2, MPI_Win_test)
ALLFOLD_AS_IN_C(mpi_win_lock, 4, MPI_Win_lock)
ALLFOLD_AS_IN_C(mpi_win_unlock, 2, MPI_Win_unlock)
ALLFOLD_AS_IN_C(mpi_win_lock_all, 2, MPI_Win_lock_all)
ALLFOLD_AS_IN_C(mpi_win_unlock_all, 1, MPI_Win_unlock_all)
ALLFOLD_AS_IN_C(mpi_win_flush, 2, MPI_Win_flush)
ALLFOLD_AS_IN_C(mpi_win_flush_local, 2, MPI_Win_flush_local)
ALLFOLD_AS_IN_C(mpi_win_flush_all, 1, MPI_Win_flush_all)
ALLFOLD_AS_IN_C(mpi_win_flush_local_all, 1, MPI_Win_flush_local_all)
ALLFOLD_AS_IN_C(mpi_win_sync, 1, MPI_Win_sync)

#ifdef OPEN_MPI
ALLFOLD_SYMBOL(mpi_win_allocate_cptr_, 6, call_c(MPI_Win_allocate, arguments))
ALLFOLD_SYMBOL(mpi_win_allocate_shared_cptr_, 6, call_c(MPI_Win_allocate_shared, arguments))
ALLFOLD_SYMBOL(mpi_win_shared_query_cptr_, 5, call_c(MPI_Win_shared_query, arguments))
ALLFOLD_AS_IN_C(mpi_win_create, 6, MPI_Win_create)
ALLFOLD_AS_IN_C(mpi_win_attach, 3, MPI_Win_attach)
ALLFOLD_AS_IN_C(mpi_win_detach, 2, MPI_Win_detach)
ALLFOLD_AS_IN_C(mpi_put, 8, MPI_Put)
ALLFOLD_AS_IN_C(mpi_rput, 9, MPI_Rput)
ALLFOLD_AS_IN_C(mpi_get, 8, MPI_Get)
ALLFOLD_AS_IN_C(mpi_rget, 9, MPI_Rget)
ALLFOLD_AS_IN_C(mpi_accumulate, 9, MPI_Accumulate)
ALLFOLD_AS_IN_C(mpi_raccumulate, 10, MPI_Raccumulate)
ALLFOLD_AS_IN_C(mpi_get_accumulate, 12, MPI_Get_accumulate)
ALLFOLD_AS_IN_C(mpi_rget_accumulate, 13, MPI_Rget_accumulate)
ALLFOLD_AS_IN_C(mpi_fetch_and_op, 7, MPI_Fetch_and_op)
ALLFOLD_AS_IN_C(mpi_compare_and_swap, 7, MPI_Compare_and_swap)
#elif defined(ALLFOLD_HAS_LARGE_COUNTS)
// The first name is MPICH 4.0's, and the second MPICH 5's.
#define ALLFOLD_LARGE(name, arity, function)                            \
  ALLFOLD_SYMBOL(name##_f08_large_, arity, call_c(function, arguments)) \
  ALLFOLD_SYMBOL(name##_c_f08_, arity, call_c(function, arguments))
ALLFOLD_LARGE(mpi_win_allocate, 6, MPI_Win_allocate_c)
ALLFOLD_LARGE(mpi_win_allocate_shared, 6, MPI_Win_allocate_shared_c)
ALLFOLD_LARGE(mpi_win_shared_query, 5, MPI_Win_shared_query_c)
#endif
// NOLINTEND(readability-identifier-naming)

}  // namespace allfold::preload::fortran
