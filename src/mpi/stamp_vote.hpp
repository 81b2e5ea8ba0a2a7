#pragma once

#include <array>

#include "mpi/checked_call.hpp"

namespace allfold::mpi {

/// The MPI's own collective has no room for a stamp, so a short one goes beside it.
class StampVote {
 public:
  /// Collective, but it does not wait.
  StampVote(const CheckedCall& checked, MPI_Comm comm);
  StampVote(const StampVote&) = delete;
  StampVote& operator=(const StampVote&) = delete;

  /// Never waits.
  bool has_ended();
  /// Once it has ended: what the ranks differ in, or null. All ranks get the same answer.
  [[nodiscard]] const char* difference() const;

 private:
  /// The highest stamp, the lowest, the lowest that names a type, and the highest and lowest size.
  /// The lowest are negated, so that one maximum gives all.
  std::array<std::int64_t, 5> extremes_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace allfold::mpi
