#pragma once

#include <exception>
#include <string_view>

#include "core/function_ref.hpp"

namespace allfold::cli {

/// Thrown on every rank once one of them has printed the cause.
struct ReportedFailure : std::exception {};

/// Prints "allfold: MESSAGE" to standard error.
void print_error(std::string_view message);

/// Runs `step`, which must not communicate, on every rank of the world. If it throws on any, the
/// lowest such rank prints its message and all throw `ReportedFailure`.
void all_or_none(FunctionRef<void()> step);

/// Runs `job` with MPI initialised, and gives the exit status. An error that `all_or_none` has not
/// shared may have left other ranks waiting, so it aborts them.
int run_on_all_ranks(FunctionRef<void()> job);

}  // namespace allfold::cli
