#pragma once

#include <sys/uio.h>

#include <span>

#include "rma/peers.hpp"

namespace allfold::mpi::rma {

enum class Direction : bool { read, write };

/// Copies between stretches of another rank's window and consecutive bytes here, and waits for
/// that.
void copy_remotely(const Peers& peers, int rank, Direction direction, std::span<const iovec> there,
                   std::byte* here);

}  // namespace allfold::mpi::rma
