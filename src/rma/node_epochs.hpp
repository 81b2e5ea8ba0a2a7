#pragma once

#include "rma/inbox_writer.hpp"

namespace allfold::mpi::rma {

/// Synchronisation through the `Control` blocks of ranks that share a node.
class NodeEpochs {
 public:
  NodeEpochs(const Peers& peers, InboxWriter& inboxes) : peers_{peers}, inboxes_{inboxes} {}

  /// Collective. It returns when all that was sent has been applied. If any rank `needs_mpi`, all
  /// call `mpi_fence`.
  void fence(bool needs_mpi, FunctionRef<void()> mpi_fence);

  void lock(int target, bool is_exclusive) const;
  void unlock(int target, bool is_exclusive) const;

 private:
  void barrier();

  const Peers& peers_;
  InboxWriter& inboxes_;
  std::uint64_t fences_ = 0;
  std::uint64_t barriers_ = 0;
};

}  // namespace allfold::mpi::rma
