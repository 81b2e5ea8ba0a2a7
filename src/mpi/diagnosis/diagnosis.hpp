#pragma once

#include "core/settings.hpp"
#include "mpi/arguments.hpp"

/// What ALLFOLD_CHECK and ALLFOLD_TIMEOUT do before a blocking collective.
namespace allfold::mpi::diagnosis {

inline bool is_on() {
  static const bool on = settings().check || settings().timeout.count() > 0;
  return on;
}

/// Collective. Returns once all ranks have arrived with arguments that fit; otherwise all throw.
void examine(const ReductionArguments& arguments, const Caller& caller);
void examine(const MoveArguments& arguments, const Caller& caller);

}  // namespace allfold::mpi::diagnosis
