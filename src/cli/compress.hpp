#pragma once

// The commands on compressed files. None of them starts MPI.

#include "cli/arguments.hpp"

namespace allfold::cli {

int execute(const CompressRequest& request);
int execute(const DecompressRequest& request);
int execute(const InspectRequest& request);

}  // namespace allfold::cli
