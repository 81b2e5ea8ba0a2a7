#pragma once

#include <mpi.h>

#include <memory>
#include <span>

#include "mpi/quota.hpp"
#include "node/channel.hpp"
#include "node/segment.hpp"

namespace allfold::mpi {

/// The shared memory of this rank's node within one communicator. Destroying it is local.
class SharedNode {
 public:
  /// Collective. `nodes` gives each rank's node. Null on all ranks if any cannot have its memory.
  static std::unique_ptr<SharedNode> connect(MPI_Comm comm, int rank, std::span<const int> nodes);

  SharedNode(Quota::Ticket ticket, node::Segment segment, int local_rank, int local_ranks);
  SharedNode(const SharedNode&) = delete;
  SharedNode& operator=(const SharedNode&) = delete;
  ~SharedNode();

  node::Channel& channel() { return channel_; }

  /// Collective, on a communicator within this node: a further segment, with `area` bytes for each
  /// rank. Empty on all ranks if any cannot have it.
  [[nodiscard]] std::optional<node::Segment> share_more(MPI_Comm comm, Bytes area) const;

  void poke_progress();

 private:
  Quota::Ticket ticket_;
  node::Segment segment_;
  node::Channel channel_;
  MPI_Request never_done_ = MPI_REQUEST_NULL;
};

}  // namespace allfold::mpi
