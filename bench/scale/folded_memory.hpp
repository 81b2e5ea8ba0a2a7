#pragma once

#include <cstddef>

/// A thousand ranks' buffers do not fit one machine. So while only time is of interest, all large
/// ones lie on the same few pages, and the simulator does not copy messages between them. This
/// covers the executor's scratch memory and the temporary arrays of the simulator's collectives.
namespace scale {

/// From now on, large allocations are folded. None may exceed `largest`. A rank must call this.
void start_folding(std::size_t largest);

}  // namespace scale
