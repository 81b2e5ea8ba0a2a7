#pragma once

#include "cli/arguments.hpp"

namespace allfold::cli {

int execute(const BenchOptions& options);

}  // namespace allfold::cli
