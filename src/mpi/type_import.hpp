#pragma once

#include <mpi.h>

#include "core/layout.hpp"

namespace allfold::mpi {

/// Works out the layout of any datatype from its constructors. A predefined type that Allfold does
/// not know becomes so many bytes.
Layout import_layout(MPI_Datatype type);

}  // namespace allfold::mpi
