#pragma once

#include "cli/arguments.hpp"

namespace allfold::cli {

int execute(const ReduceOptions& options);

}  // namespace allfold::cli
