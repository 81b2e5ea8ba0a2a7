#pragma once

namespace allfold::preload {

/// Ends the process, with a message that names both, if the program uses an MPI of another ABI.
/// Handles of the two differ in size, so no call can safely be passed on.
void require_matching_mpi();

/// A symbol of the MPI's own libraries, though we export the same name. Ends the process if there
/// is none.
void* find_in_mpi(const char* symbol);

}  // namespace allfold::preload
