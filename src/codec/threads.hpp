#pragma once

#include "core/function_ref.hpp"

namespace allfold::codec {

/// Calls `work` for each number below `tasks`, on up to as many OpenMP threads. It must not throw.
/// Without GNU's OpenMP runtime on the machine, this thread makes all the calls.
void run_on_threads(int tasks, FunctionRef<void(int)> work);

}  // namespace allfold::codec
