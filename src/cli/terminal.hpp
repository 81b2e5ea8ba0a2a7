#pragma once

#include "io/file.hpp"

namespace allfold::cli {

/// The terminal that shows this process's standard error, also through a launcher's pipes.
/// It is not open if that goes anywhere else, or if the launcher runs on another node.
io::File open_terminal();

}  // namespace allfold::cli
