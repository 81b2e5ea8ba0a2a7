#pragma once

#include <mpi.h>

#include <memory>

#include "core/sizes.hpp"
#include "mpi/network/network.hpp"
#include "mpi/shared_node.hpp"

namespace allfold::mpi {

/// What Allfold keeps for one communicator, from its first use until the user frees it.
class CommunicatorState {
 public:
  /// Local. Throws `invalid_communicator` for a null handle.
  static CommunicatorState& of(MPI_Comm comm);
  /// For when MPI has ended: it may reuse the handles of communicators that were never freed.
  static void forget_all();

  explicit CommunicatorState(MPI_Comm comm);

  [[nodiscard]] MPI_Comm handle() const { return comm_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool is_inter() const { return is_inter_; }
  [[nodiscard]] bool is_set_up() const { return is_set_up_; }

  /// Counts a call that could do without set-up, and says whether the calls so far make it pay.
  /// `size` must be the same on all ranks.
  bool earns_set_up(Bytes size);

  /// Collective, the first time.
  void set_up() {
    if (!is_set_up_) connect();
  }

  /// The channel to all other ranks, if they are on this node and memory could be shared.
  [[nodiscard]] node::Channel* channel() const { return nodes_ == 1 ? node_channel() : nullptr; }

  /// The channel to the other ranks of this node. Null on all ranks or on none.
  [[nodiscard]] node::Channel* node_channel() const { return node_ ? &node_->channel() : nullptr; }

  /// Only after set-up.
  [[nodiscard]] Network& network() const { return *network_; }

 private:
  void connect();

  MPI_Comm comm_;
  int rank_ = 0;
  int size_ = 0;
  bool is_inter_ = false;
  bool is_set_up_ = false;
  int nodes_ = 0;
  Bytes credit_;
  std::unique_ptr<SharedNode> node_;
  std::unique_ptr<Network> network_;
};

}  // namespace allfold::mpi
