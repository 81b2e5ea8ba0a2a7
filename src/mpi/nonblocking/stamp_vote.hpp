#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>

#include "core/sizes.hpp"
#include "core/stamp.hpp"

namespace allfold::mpi {

/// The MPI's own collective has no room for a stamp, so a short one goes ahead of it.
class StampVote {
 public:
  /// Collective, but it does not wait.
  StampVote(Stamp stamp, Bytes size, MPI_Comm comm);
  StampVote(const StampVote&) = delete;
  StampVote& operator=(const StampVote&) = delete;

  /// Never waits.
  bool has_ended();
  void wait();
  /// Once it has ended: what the ranks differ in, or null. All ranks get the same answer.
  [[nodiscard]] const char* difference() const;

 private:
  /// The stamp and the size, each also negated, so that one maximum gives both extremes.
  std::array<std::int64_t, 4> extremes_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace allfold::mpi
