#pragma once

namespace allfold::mpi {

/// Throws if this process is alone in MPI's world, though a launcher started it as one of several.
/// MPI itself says nothing when it does not understand the launcher.
void require_launched_ranks();

}  // namespace allfold::mpi
