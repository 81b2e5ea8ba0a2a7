#pragma once

#include "cli/arguments.hpp"

namespace allfold::cli {

int execute(const InfoOptions& options);

}  // namespace allfold::cli
