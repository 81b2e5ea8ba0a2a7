#include "mpi/launcher.hpp"

#include "allfold/version.hpp"
#include "core/launcher.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {

void require_launched_ranks() {
  const auto [launcher, processes] = this_launch();
  if (launcher == nullptr || !world_is_running()) return;
  int ranks = 0;
  check(PMPI_Comm_size(MPI_COMM_WORLD, &ranks));
  if (ranks > 1) return;
  fail(ErrorCode::mpi,
       "{} started {} processes, but each is alone in MPI_COMM_WORLD: {}. Start the job with the "
       "mpiexec of {}, or set {}=1 in each process if they are meant to be separate jobs",
       launcher->name, processes, launcher->cause, mpi_library(), launcher->size);
}

}  // namespace allfold::mpi
