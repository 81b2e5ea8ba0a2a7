#pragma once

#include "mpi/arguments.hpp"
#include "preload/call_cost.hpp"

/// Thread-safe.
namespace allfold::preload {

/// Counts the call that `begin_call` announced.
[[gnu::cold]] void record(Function function, mpi::Reason route, int status = MPI_SUCCESS);

/// Times a set-up, or a call on a window that moves no data of its own. `name` must last for ever.
[[gnu::cold]] void record_own_work(std::string_view name, FunctionRef<void()> call);

/// Prints the counts to standard error, writes any JSON file, and starts them again.
void print_report();

}  // namespace allfold::preload
