#pragma once

#include "core/function_ref.hpp"

namespace allfold::cli {

/// Runs `step`, which must not communicate, on every rank of the world. If it
/// throws on any, all unwind to `run_on_all_ranks`, where the lowest rank that failed prints its
/// message.
void all_or_none(FunctionRef<void()> step);

/// Runs `job` with MPI initialised, and gives the exit status. An error that `all_or_none` has not
/// shared may have left other ranks waiting, so it aborts them.
int run_on_all_ranks(FunctionRef<void()> job);

}  // namespace allfold::cli
