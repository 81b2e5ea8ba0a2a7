#pragma once

#include <mpi.h>

#include <optional>

#include "core/collective.hpp"
#include "core/settings.hpp"

namespace allfold::mpi {

/// What the drop-in is asked to compress on one communicator. It is the same on all ranks.
struct Policy {
  std::optional<double> reduction_bound;
  std::optional<double> move_bound;
  std::optional<double> alltoall_bound;
  std::optional<double> fill;

  static Policy from(const Settings& active) {
    return {active.error_bound, active.move_error_bound, active.alltoall_error_bound};
  }
  [[nodiscard]] std::optional<double> bound_for(Collective kind) const {
    if (kind == Collective::barrier) return std::nullopt;
    if (kind == Collective::alltoall) return alltoall_bound;
    return only_moves(kind) ? move_bound : reduction_bound;
  }
};

/// Collective. Gives `comm` the keys of `info` that are Allfold's. Throws on all ranks, with
/// nothing changed, if a value is bad or the ranks disagree.
void apply_info(MPI_Comm comm, MPI_Info info);

}  // namespace allfold::mpi
