#pragma once

#include "allfold/handles.hpp"
#include "core/sizes.hpp"
#include "mpi/route.hpp"

/// The collectives behind both the C++ API and the drop-in. Each checks its arguments, throws
/// before it writes anything, and completes the call by whichever route it reports.
namespace allfold::mpi {

Route allreduce(const void* send, void* receive, Count count, const AnyType& type, const AnyOp& op,
                MPI_Comm comm, SetUp when);

}  // namespace allfold::mpi
