#pragma once

namespace allfold::mpi {

/// How many processes a launcher started together with this one, by that launcher's own account.
/// It is 1 without a launcher, and in a program that one of the ranks has started for itself.
int launched_processes();

/// Throws if this process is alone in MPI's world, though a launcher started it as one of several.
/// MPI itself says nothing when it does not understand the launcher.
void require_launched_ranks();

}  // namespace allfold::mpi
