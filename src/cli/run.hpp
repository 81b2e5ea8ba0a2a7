#pragma once

#include "cli/arguments.hpp"

namespace allfold::cli {

/// Replaces this process with the program, under the drop-in. Returns only if that fails.
int execute(const RunOptions& options);

/// Starts this command again under the drop-in, unless it is there already.
void enter_drop_in(char** arguments);

}  // namespace allfold::cli
