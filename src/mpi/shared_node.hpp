#pragma once

#include <mpi.h>

#include <memory>
#include <span>

#include "mpi/progress.hpp"
#include "mpi/quota.hpp"
#include "node/channel.hpp"
#include "node/segment.hpp"

namespace allfold::mpi {

/// Collective, on a communicator within one node: a segment with `area` bytes for each rank. Empty
/// on all ranks if any cannot have it.
std::optional<node::Segment> share_within_node(MPI_Comm comm, int rank, int ranks, Bytes area);

/// The shared memory of this rank's node within one communicator. Destroying it is local.
class SharedNode {
 public:
  /// Collective. `nodes` gives each rank's node. Null on all ranks if any cannot have its memory.
  static std::unique_ptr<SharedNode> connect(MPI_Comm comm, int rank, std::span<const int> nodes);

  SharedNode(Quota::Ticket ticket, node::Segment segment, int local_rank, int local_ranks);
  SharedNode(const SharedNode&) = delete;
  SharedNode& operator=(const SharedNode&) = delete;
  ~SharedNode() = default;

  node::Channel& channel() { return channel_; }

  void poke_progress() { progress_.poke(); }

 private:
  Quota::Ticket ticket_;
  node::Segment segment_;
  node::Channel channel_;
  Progress progress_;
};

}  // namespace allfold::mpi
