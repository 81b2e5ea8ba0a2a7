#include "mpi/agreement.hpp"

#include <new>

#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

/// Making the message takes memory, but copying it does not.
const TeamLacksMemory lack_of_memory;  // NOLINT(bugprone-throwing-static-initialization)

}  // namespace

int lowest_of(MPI_Comm comm, int own) {
  check(PMPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_INT, MPI_MIN, comm));
  return own;
}

bool succeeds_everywhere(MPI_Comm comm, FunctionRef<bool()> step) {
  bool has_succeeded = false;
  try {
    has_succeeded = step();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): all ranks hear of it below.
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
  }
  return all_agree(comm, has_succeeded);
}

void allocate_everywhere(MPI_Comm comm, FunctionRef<void()> step) {
  if (!succeeds_everywhere(comm, [&] { return step(), true; }))
    throw TeamLacksMemory{lack_of_memory};
}

}  // namespace allfold::mpi
