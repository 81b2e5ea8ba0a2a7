#pragma once

#include "core/function.hpp"
#include "mpi/route.hpp"

namespace allfold::preload {

/// Counts one call. Thread-safe.
void record(Function function, mpi::Route route);

/// Prints the counts to standard error, and starts them again.
void print_report();

}  // namespace allfold::preload
