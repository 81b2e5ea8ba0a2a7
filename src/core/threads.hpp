#pragma once

#include <cstddef>

#include "core/function_ref.hpp"

namespace allfold {

/// Throws `invalid_argument` unless a user's thread count is 1 or more.
void check_threads(int threads);

/// Calls `work` for each number below `tasks`, on up to as many OpenMP threads. It must not throw.
/// Without GNU's OpenMP runtime on the machine, it starts threads of its own. It works
/// in a forked process too, whatever threads the parent had.
void run_on_threads(int tasks, FunctionRef<void(int)> work);

/// Calls `work(task, thread)` for each of many tasks, as up to `threads` threads come free. No two
/// calls at the same time have the same `thread`, which is below `threads`.
void share_out(std::size_t tasks, int threads, FunctionRef<void(std::size_t, int)> work);

}  // namespace allfold
