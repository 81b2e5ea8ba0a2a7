#pragma once

#include "mpi/checked_move.hpp"
#include "mpi/native_count.hpp"

/// Movers in the underlying MPI. They always go as plain bytes, whatever this rank's types: both
/// MPIs pick algorithms and segments by a type's size, which may differ between ranks, and both
/// have faults in packing.
namespace allfold::mpi {

/// Whether a call whose shares add up to `size` counts in single bytes. The MPI's own arithmetic on
/// counts needs some room too.
[[gnu::always_inline]] inline bool counts_in_bytes(std::size_t size) {
  return size <= int_count_limit.value() / 2;
}

/// Equal shares of `count` items of `type`. A bcast takes `receive`. Gives MPI's status.
[[gnu::always_inline]] inline int move_equal_shares(Collective kind, const void* send, int sent,
                                                    void* receive, int received, MPI_Datatype type,
                                                    int root, MPI_Comm comm) {
  switch (kind) {
    case Collective::bcast: return PMPI_Bcast(receive, received, type, root, comm);
    case Collective::gather:
      return PMPI_Gather(send, sent, type, receive, received, type, root, comm);
    case Collective::scatter:
      return PMPI_Scatter(send, sent, type, receive, received, type, root, comm);
    default: return PMPI_Allgather(send, sent, type, receive, received, type, comm);
  }
}

/// The MPI gets a packed copy in host memory of a buffer that has holes, or that is on a device
/// which it does not know.
void forward_move(const CheckedMove& move, const CommunicatorState& comm);

}  // namespace allfold::mpi
