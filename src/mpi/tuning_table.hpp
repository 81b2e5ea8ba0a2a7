#pragma once

#include <mpi.h>

#include <memory>

#include "schedule/tuning.hpp"

namespace allfold::mpi {

/// This Allfold, MPI and CPU, as a table names them.
schedule::Origin this_origin();

/// Collective. The lowest rank that has a table reads it for all. Null if none has one. Throws
/// `invalid_setting` on all ranks if it is bad. The world's table then stands in for every rank's.
std::shared_ptr<const schedule::Tuning> share_table(MPI_Comm comm);

/// The same, but null unless the table is for as many ranks and nodes as `comm` has.
std::shared_ptr<const schedule::Tuning> table_for(MPI_Comm comm, int nodes);

}  // namespace allfold::mpi
