#pragma once

#include <mpi.h>

#include "core/error.hpp"
#include "core/function_ref.hpp"

/// Decisions that no rank may take alone. All are collective.
namespace allfold::mpi {

int lowest_of(MPI_Comm comm, int own);

inline bool all_agree(MPI_Comm comm, bool holds) { return lowest_of(comm, holds ? 1 : 0) == 1; }

/// Whether the local `step` gave true, and did not run out of memory, on every rank.
bool succeeds_everywhere(MPI_Comm comm, FunctionRef<bool()> step);

/// Thrown on all ranks at once, so they are still in step.
class TeamLacksMemory : public Error {
 public:
  TeamLacksMemory() : Error{ErrorCode::out_of_memory, "a rank has no memory for the set-up"} {}
};

/// Takes the local `step`, or throws `TeamLacksMemory` if any rank runs out of memory in it.
void allocate_everywhere(MPI_Comm comm, FunctionRef<void()> step);

}  // namespace allfold::mpi
