#pragma once

#include <vector>

#include "mpi/rma/guard.hpp"
#include "mpi/rma/letter.hpp"

namespace allfold::mpi::rma {

/// Across nodes, carries an active epoch's updates to their targets when it closes. One thread at a
/// time may use it.
///
/// At a fence they are messages. That adds an exchange to every fence, so it is on duty only from
/// the fence after one rank has asked, until it has long had nothing to carry. At a complete they
/// are one put, a parcel, as a message would have to wait for the target.
class Courier {
 public:
  static constexpr std::size_t most_bytes = 64 << 20;

  Courier(const Peers& peers, RemoteCombiner& remote) : peers_{peers}, remote_{remote} {}

  /// For an update that does not fetch. They give false, with nothing taken, if it must go another
  /// way.
  bool take_until_fence(const Update& update);
  bool take_until_complete(const Update& update);

  [[nodiscard]] bool has_letters() const { return held_ != 0; }
  [[nodiscard]] bool has_letters_for(int rank) const { return held_ != 0 && !bags_[rank].empty(); }
  /// Applies the letters for `rank` from here. The caller holds that rank's guard.
  void deliver_by_hand(int rank);

  /// Leaves the letters with `rank`, which has posted, or applies them if it has no room.
  void leave_parcel(int rank, const Guard& guard);
  /// For a target whose origins have all completed.
  void open_parcels() const;

  /// Both are collective, and go around the MPI's fence.
  void before_fence();
  void after_fence();

 private:
  [[nodiscard]] bool can_carry(const Update& update) const;
  bool take(const Update& update, std::size_t room);
  void drop_letters_for(int rank);
  void ask_all_ranks();
  /// Each rank's sizes, to it and from it.
  void swap_bags(std::span<const int> sent, std::span<const int> coming);

  const Peers& peers_;
  RemoteCombiner& remote_;
  std::vector<std::vector<std::byte>> bags_;  // One for each rank, or none.
  std::size_t held_ = 0;
  memory::Allocation arrived_;
  Letter::Desk desk_;
  std::uint64_t fences_ = 0;
  int idle_fences_ = 0;
  bool is_on_duty_ = false;
  bool has_asked_ = false;
};

}  // namespace allfold::mpi::rma
