#pragma once

#include <string>
#include <string_view>

#include "allfold/export.hpp"

namespace allfold {

/// Such as "0.2.0".
ALLFOLD_API std::string_view version();

/// The name and version of the MPI library in use, such as "Open MPI 4.1.4". Works before MPI_Init.
ALLFOLD_API std::string mpi_library();

}  // namespace allfold
