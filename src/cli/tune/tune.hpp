#pragma once

#include "cli/arguments.hpp"

namespace allfold::cli {

int execute(const TuneOptions& options);

}  // namespace allfold::cli
