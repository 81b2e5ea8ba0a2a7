#pragma once

#include "kernels/kernel_set.hpp"
#include "mpi/communicator_state.hpp"

namespace allfold::mpi {

/// A call on plain arrays in host memory. A buffer that is insignificant here is null.
struct ShortCall {
  Collective kind;
  int root;
  const std::byte* send;
  std::byte* receive;
  std::size_t units;  ///< In the message, or in each share.
  Bytes unit_size;
  kernels::ArrayKernel kernel;  ///< Null for a mover, whose sizes must match.
  bool in_place;
  Stamp stamp;
};

/// Runs a call whose steps each take one whole chunk, without a payload or a window: those take a
/// fifth of a short call's time. The schedule and its messages are those of the general executor,
/// so each rank may choose for itself. Gives false, having done nothing, if the call needs more.
bool try_short_schedule(CommunicatorState& state, const ShortCall& call);

}  // namespace allfold::mpi
