#pragma once

#include "schedule/table.hpp"

/// Schedules for chunks that travel as compressed streams. Each message is then a single chunk, as
/// its size is not known in advance, and every rank sends for itself, which shares the codec's
/// work.
namespace allfold::schedule {

/// Chunks hold a multiple of `granule` units, and at most `longest`, which is one too.
Plan choose_compressed(const Problem& problem, int ranks, Override wish, Count granule,
                       Count longest);

/// The steps of `rank`. Only `copy` and `combine` touch the caller's buffers: a combine encodes an
/// operand that it alone needs, and decodes a result that goes nowhere else.
Schedule build_compressed(const Shape& shape, int ranks, int rank, bool in_place);

}  // namespace allfold::schedule
