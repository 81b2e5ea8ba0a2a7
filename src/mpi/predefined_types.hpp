#pragma once

#include <mpi.h>

#include "core/element.hpp"
#include "core/layout.hpp"

namespace allfold::mpi {

/// The layout of a predefined type whose element Allfold knows; otherwise null. Calls no MPI
/// function after its first use, so it is safe inside a user op.
const Layout* predefined_layout(MPI_Datatype type);

/// A predefined type whose element this is; otherwise MPI_DATATYPE_NULL.
MPI_Datatype predefined_type(Element element);

/// The scalar of that family and size, or `Scalar::none`. Of two, the IEEE format.
Scalar scalar_with(Family family, std::size_t size);

}  // namespace allfold::mpi
