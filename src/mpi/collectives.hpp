#pragma once

#include "mpi/arguments.hpp"
#include "mpi/route.hpp"

/// The blocking collectives behind both the C++ API and the drop-in. Each checks its arguments,
/// throws before it writes anything, and completes the call by whichever route it reports.
namespace allfold::mpi {

Route perform(const ReductionArguments& arguments, const Caller& caller);
Route perform(const MoveArguments& arguments, const Caller& caller);

}  // namespace allfold::mpi
