#pragma once

#include "allfold/communicator.hpp"
#include "core/function_ref.hpp"

namespace allfold::cli {

/// Runs `step`, which must not communicate, on every rank of the world, if there is one. If it
/// throws on any, all unwind to `run_on_all_ranks`, where the lowest rank that failed prints its
/// message.
void all_or_none(FunctionRef<void()> step);

/// Runs `job` with MPI initialised, and gives the exit status. An error that `all_or_none` has not
/// shared may have left other ranks waiting, so it aborts them.
int run_on_all_ranks(FunctionRef<void()> job);

/// The same under a launcher. Without one, MPI is not started, and `job` gets no world.
int run_on_launched_ranks(FunctionRef<void(Communicator*)> job);

}  // namespace allfold::cli
