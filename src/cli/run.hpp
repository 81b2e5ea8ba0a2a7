#pragma once

#include "cli/arguments.hpp"

namespace allfold::cli {

/// Replaces this process with the program, under the drop-in. Returns only if that fails.
int execute(const RunOptions& options);

}  // namespace allfold::cli
