#pragma once

#include <vector>

#include "mpi/rma/letter.hpp"

namespace allfold::mpi::rma {

/// Across nodes, carries a fence epoch's updates to their targets as messages, at the closing
/// fence. That adds an exchange to every fence, so it is on duty only from the fence after one rank
/// has asked, until it has long had nothing to carry. One thread at a time may use it.
class Courier {
 public:
  static constexpr std::size_t most_bytes = 64 << 20;

  Courier(const Peers& peers, RemoteCombiner& remote) : peers_{peers}, remote_{remote} {}

  /// For an update that does not fetch. Gives false, with nothing taken, if it must go another way.
  bool take(const Update& update);

  [[nodiscard]] bool has_letters() const { return held_ != 0; }
  /// Applies the letters for `rank` from here. The caller holds that rank's guard.
  void deliver_by_hand(int rank);

  /// Both are collective, and go around the MPI's fence.
  void before_fence();
  void after_fence();

 private:
  void ask_all_ranks();

  const Peers& peers_;
  RemoteCombiner& remote_;
  std::vector<std::vector<std::byte>> bags_;  // One for each rank while on duty.
  std::size_t held_ = 0;
  memory::Allocation arrived_;
  Letter::Desk desk_;
  std::uint64_t fences_ = 0;
  int idle_fences_ = 0;
  bool has_asked_ = false;
};

}  // namespace allfold::mpi::rma
