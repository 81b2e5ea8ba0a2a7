#pragma once

#include <cstdint>

namespace allfold::mpi {

/// Who did a call's work: Allfold, or for some reason the underlying MPI.
enum class Route : std::uint8_t {
  served,
  young_communicator,
  intercommunicator,
  no_resources,
  switched_off,
  nonblocking,
  mpi_is_faster,
};

/// When a communicator gets its shared memory.
enum class SetUp : bool { at_once, when_it_pays };

}  // namespace allfold::mpi
