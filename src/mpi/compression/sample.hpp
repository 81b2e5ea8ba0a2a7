#pragma once

#include <mpi.h>

#include "codec/codec.hpp"
#include "core/call.hpp"
#include "memory/payload.hpp"

namespace allfold::mpi::compression {

/// Collective. Whether a few chunks from all over every rank's input shrink enough to pay for the
/// codec. `plain` reads the input as an array of `grid.scalar`.
bool samples_shrink(const Call& call, memory::Payload& plain, const codec::Grid& grid, int ranks,
                    MPI_Comm link);

}  // namespace allfold::mpi::compression
