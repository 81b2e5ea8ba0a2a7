#pragma once

#include <mpi.h>

#include <optional>

#include "core/settings.hpp"
#include "core/sizes.hpp"

namespace allfold::mpi::compression {

/// What the drop-in is asked to compress on one communicator. It is the same on all ranks.
struct Policy {
  /// Shorter messages gain too little to pay for the vote.
  static constexpr Bytes threshold{256 << 10};

  std::optional<double> reduction_bound;
  std::optional<double> move_bound;
  std::optional<double> fill;

  static Policy from(const Settings& active) {
    return {active.error_bound, active.move_error_bound};
  }

  [[nodiscard]] bool asks_anything() const { return reduction_bound || move_bound || fill; }
};

/// Collective. Gives `comm` the keys of `info` that are Allfold's. Throws on all ranks, with
/// nothing changed, if a value is bad or the ranks disagree.
void apply_info(MPI_Comm comm, MPI_Info info);

}  // namespace allfold::mpi::compression
