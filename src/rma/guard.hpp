#pragma once

#include "mpi/progress.hpp"
#include "mpi/status.hpp"
#include "rma/peers.hpp"

namespace allfold::mpi::rma {

/// Keeps every other origin away from a target's memory. Across nodes it is the MPI's lock on the
/// target's `Control`, which is sure to be held only after a `look`.
class Guard {
 public:
  Guard(const Peers& peers, int rank) : peers_{peers}, rank_{rank} {
    if (peers.share_a_node()) {
      wait_until([&] { return peers.control(rank).guard.try_lock(); });
    } else {
      turn_ = std::unique_lock{peers.helpers().control_mutex()};
      check_private(PMPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window()));
    }
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() {
    if (peers_.share_a_node()) {
      peers_.control(rank_).guard.unlock();
    } else {
      PMPI_Win_unlock(rank_, window());
    }
  }

  /// Across nodes, these two read and write the target's counterpart of a member of this rank's
  /// `Control`.
  void look(const void* member, int size, void* copy) const {
    check_private(
        PMPI_Get(copy, size, MPI_BYTE, rank_, offset_of(member), size, MPI_BYTE, window()));
    flush();
  }
  void tell(const void* member, int size, const void* value) const {
    check_private(
        PMPI_Put(value, size, MPI_BYTE, rank_, offset_of(member), size, MPI_BYTE, window()));
  }
  /// What `tell` was given must last until this, or the guard's end.
  void flush() const { check_private(PMPI_Win_flush(rank_, window())); }

 private:
  [[nodiscard]] MPI_Win window() const { return peers_.helpers().control(); }
  [[nodiscard]] MPI_Aint offset_of(const void* member) const {
    return peers_.control_displacement(rank_) +
           (static_cast<const std::byte*>(member) -
            reinterpret_cast<const std::byte*>(&peers_.control(peers_.rank())));
  }

  const Peers& peers_;
  int rank_;
  std::unique_lock<std::mutex> turn_;
};

}  // namespace allfold::mpi::rma
