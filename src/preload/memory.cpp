// Memory from MPI_Alloc_mem is shared within the node, so that collectives can work straight on it.
#include "node/shared_heap.hpp"
#include "preload/entry.hpp"
#ifndef ALLFOLD_HAS_STANDARD_ABI
#include "preload/fortran_routine.hpp"
#endif

namespace allfold::preload {

ALLFOLD_REPLACES int MPI_Alloc_mem(MPI_Aint size, MPI_Info info, void* baseptr) {
  // A hint may ask for an alignment or a kind of memory that only the MPI knows.
  const bool may_share = standing_of(Function::allreduce) == mpi::Reason::served &&
                         info == MPI_INFO_NULL && size > 0 && baseptr != nullptr;
  void* shared = may_share ? node::allocate_shared(Bytes{static_cast<std::size_t>(size)}) : nullptr;
  if (shared == nullptr) return PMPI_Alloc_mem(size, info, baseptr);
  *static_cast<void**>(baseptr) = shared;
  return MPI_SUCCESS;
}

ALLFOLD_REPLACES int MPI_Free_mem(void* base) {
  return node::free_shared(base) ? MPI_SUCCESS : PMPI_Free_mem(base);
}

#ifndef ALLFOLD_HAS_STANDARD_ABI
namespace fortran {

// NOLINTBEGIN(readability-identifier-naming)
ALLFOLD_AS_IN_C(mpi_alloc_mem, 3, MPI_Alloc_mem)
#ifdef OPEN_MPI
ALLFOLD_SYMBOL(mpi_alloc_mem_cptr_, 3, call_c(MPI_Alloc_mem, arguments))
ALLFOLD_AS_IN_C(mpi_free_mem, 1, MPI_Free_mem)
#endif
// NOLINTEND(readability-identifier-naming)

}  // namespace fortran
#endif
}  // namespace allfold::preload
