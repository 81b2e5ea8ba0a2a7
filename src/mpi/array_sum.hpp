#pragma once

#include <mpi.h>

#include <concepts>
#include <span>

namespace allfold::mpi {

/// Collective. The correctly rounded sum of all ranks' values.
template <std::floating_point T>
T sum_of(std::span<const T> values, MPI_Comm comm);

}  // namespace allfold::mpi
