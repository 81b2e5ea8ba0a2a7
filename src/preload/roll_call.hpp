#pragma once

#include <mpi.h>

/// A rank without the drop-in cannot be asked anything, as its own collectives would answer. So
/// ranks meet just after a call that all have left together, where silence shows such a rank.
/// These end the process with a message if one is found, or if settings differ.
namespace allfold::preload {

/// Takes MPI_Init's status and gives it back.
int after_init(int status);

/// The same for a communicator that was made from a group, in a job with sessions and no world.
void after_creation_from_group(MPI_Comm comm);

}  // namespace allfold::preload
