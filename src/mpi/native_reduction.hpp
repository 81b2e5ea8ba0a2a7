#pragma once

#include "mpi/checked_reduction.hpp"

namespace allfold::mpi {

/// Whether the underlying MPI is known to get the program's own blocking call right. Such a call
/// matches `reduce_natively` on another rank.
bool may_forward_as_it_is(const CheckedReduction& checked);

/// Lets the underlying MPI move the data, in wire form, and combine it as `NativeForm` says.
void reduce_natively(const CheckedReduction& checked, const CommunicatorState& comm);

}  // namespace allfold::mpi
