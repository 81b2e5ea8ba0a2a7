#pragma once

#include <mpi.h>

#include "engine/transport.hpp"

namespace allfold::mpi {

/// Point-to-point messages on `comm`, which it takes over even if it throws. The errors of `comm`
/// must return.
std::unique_ptr<engine::Transport> make_transport(MPI_Comm comm, int largest_tag);

}  // namespace allfold::mpi
