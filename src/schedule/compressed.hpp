#pragma once

#include "schedule/table.hpp"

/// Schedules for chunks that travel as compressed streams.
namespace allfold::schedule {

/// Chunks hold a multiple of `granule` units, and at most `longest`, which is one too.
Choice choose_compressed(const Problem& problem, const NodeMap& map, Override wish, Count granule,
                         Count longest);

/// The steps of `rank`. Only `copy` and `combine` touch the caller's buffers: a combine encodes an
/// operand that it alone needs, and decodes a result that goes nowhere else.
Schedule build_compressed(const Shape& shape, const NodeMap& map, int rank, bool in_place);

}  // namespace allfold::schedule
