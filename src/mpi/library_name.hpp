#pragma once

#include <string>

namespace allfold::mpi {

using GetLibraryVersion = int (*)(char* text, int* length);

/// Such as "MPICH 4.0.2", from any MPI's MPI_Get_library_version, whatever its ABI.
std::string library_name(GetLibraryVersion get_version);

}  // namespace allfold::mpi
