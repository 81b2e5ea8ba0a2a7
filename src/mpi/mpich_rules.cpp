#include "mpi/mpich_rules.hpp"

#include "mpi/communicator_state.hpp"

namespace allfold::mpi {
namespace {

/// Sites switch this off for programs that depend on it.
bool mpich_checks_for_aliases() {
  static const bool checks = [] {
    int level = 0;
    int index = 0;
    int count = 0;
    int value = 1;
    MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
    if (PMPI_T_init_thread(MPI_THREAD_MULTIPLE, &level) != MPI_SUCCESS) return true;
    if (PMPI_T_cvar_get_index("MPIR_CVAR_COLL_ALIAS_CHECK", &index) == MPI_SUCCESS &&
        PMPI_T_cvar_handle_alloc(index, nullptr, &handle, &count) == MPI_SUCCESS) {
      PMPI_T_cvar_read(handle, &value);
      PMPI_T_cvar_handle_free(&handle);
    }
    PMPI_T_finalize();
    return value != 0;
  }();
  return checks;
}

}  // namespace

bool mpi_accepts_alias(std::optional<Collective> kind, Integer count) {
  if (is_mpich) return !mpich_checks_for_aliases();
  return kind == Collective::allreduce ? count.bits() == 1 : kind != Collective::reduce;
}

ReductionArguments with_alias_in_place(const ReductionArguments& arguments, MPI_Comm comm) {
  ReductionArguments result = arguments;
  if (arguments.send != arguments.receive || arguments.send == nullptr) return result;
  const CommunicatorState& state = CommunicatorState::of(comm);
  const bool receives = arguments.kind != Collective::reduce || state.rank() == arguments.root;
  if (receives && !state.is_inter() && mpi_accepts_alias(arguments.kind, arguments.amount.count))
    result.send = MPI_IN_PLACE;
  return result;
}

}  // namespace allfold::mpi
