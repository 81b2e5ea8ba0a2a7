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
  beyond_the_standard,
  unknown_window,
  not_started,
  profiled,
  other_job,
};

}  // namespace allfold::mpi
