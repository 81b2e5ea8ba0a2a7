#pragma once

namespace allfold::preload {

/// Ends the process, with a message that names both, if the program uses an MPI of another ABI.
/// Handles of the two differ in size, so no call can safely be passed on.
void require_matching_mpi();

}  // namespace allfold::preload
