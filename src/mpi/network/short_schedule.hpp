#pragma once

#include "mpi/communicator_state.hpp"
#include "node/short_fold.hpp"

namespace allfold::mpi {

/// Runs a reduction of plain arrays that fits one chunk, without a payload or a window: those take
/// a fifth of a short call's time. The schedule and its messages are those of the general executor,
/// so each rank may choose for itself. Gives false, having done nothing, if the call needs more.
bool try_short_schedule(CommunicatorState& state, Collective kind, int root, Bytes element_size,
                        const node::ShortFold& fold);

}  // namespace allfold::mpi
