#pragma once

#include <vector>

#include "rma/guard.hpp"
#include "rma/update_record.hpp"

namespace allfold::mpi::rma {

/// Across nodes, carries an active epoch's updates to their targets when it closes. One thread at a
/// time may use it.
///
/// At a fence they are messages. That adds an exchange to every fence, so it does so only from
/// the fence after one rank has asked, until it has long had nothing to carry. At a complete they
/// are one put, as a message would have to wait for the target.
class EpochBatches {
 public:
  static constexpr std::size_t most_bytes = 64 << 20;

  EpochBatches(const Peers& peers, RemoteCombiner& remote) : peers_{peers}, remote_{remote} {}

  /// For an update that does not fetch. They give false, with nothing taken, if it must go another
  /// way.
  bool take_until_fence(const Update& update);
  bool take_until_complete(const Update& update);

  [[nodiscard]] bool has_records() const { return held_ != 0; }
  [[nodiscard]] bool has_records_for(int rank) const {
    return held_ != 0 && !batches_[rank].empty();
  }
  /// Applies the records for `rank` from here. The caller holds that rank's guard.
  void apply_remotely(int rank);

  /// Leaves the records with `rank`, which has posted, or applies them if it has no room.
  void put_batch(int rank, const Guard& guard);
  /// For a target whose origins have all completed.
  void apply_put_batches() const;

  /// Both are collective, and go around the MPI's fence.
  void before_fence();
  void after_fence();

 private:
  [[nodiscard]] bool can_carry(const Update& update) const;
  bool take(const Update& update, std::size_t room);
  void drop_records_for(int rank);
  void ask_all_ranks();
  /// Each rank's sizes, to it and from it.
  void exchange_batches(std::span<const int> sent, std::span<const int> coming);

  const Peers& peers_;
  RemoteCombiner& remote_;
  std::vector<std::vector<std::byte>> batches_;  // One for each rank, or none.
  std::size_t held_ = 0;
  memory::Allocation arrived_;
  UpdateRecord::Workspace workspace_;
  std::uint64_t fences_ = 0;
  int idle_fences_ = 0;
  bool is_batching_ = false;
  bool has_asked_ = false;
};

}  // namespace allfold::mpi::rma
