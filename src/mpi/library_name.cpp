#include <mpi.h>

#include "allfold/version.hpp"
#include "core/mpi_name.hpp"

namespace allfold {

std::string mpi_library() { return mpi_name(PMPI_Get_library_version).data(); }

}  // namespace allfold
