#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "node/segment.hpp"
#include "rma/inbox_reader.hpp"

namespace allfold::mpi::rma {

/// What the windows of one communicator share, so that only the first pays for a set-up: what is
/// known of the ranks and, on one node, a segment with a place for each window's control blocks and
/// inboxes. The communicator and its windows keep it alive. Destroying it is local.
class Commons {
 public:
  /// Collective. Throws `TeamLacksMemory`.
  static std::shared_ptr<Commons> connect(MPI_Comm comm, bool knows_one_node);

  Commons(int rank, int ranks) : rank_{rank}, ranks_{ranks} {}

  [[nodiscard]] bool is_one_node() const { return is_one_node_; }
  [[nodiscard]] bool has_segment() const { return segment_.has_value(); }

  /// The lowest place that is free on this rank, or -1. Ranks may find different ones.
  int take_place();
  /// For a place that all ranks have taken. No other may touch it until they have met again.
  void clear_own_part(int place, bool has_inbox) const;
  void give_back(int place, bool has_inbox);

  /// Rank 0's control block. Each is `stride` after the last, and an `InboxArea` ends its stretch.
  [[nodiscard]] std::byte* controls_at(int place) const;
  [[nodiscard]] std::size_t stride() const;
  /// Wakes the rank's reader.
  [[nodiscard]] std::atomic<std::uint32_t>& bell_of(int rank) const;

  /// Answers that took a vote. They are the same on all ranks.
  std::optional<bool> can_read_every_process;
  std::optional<bool> mpi_shares_memory;

  [[nodiscard]] InboxReader& reader() { return reader_; }

 private:
  [[nodiscard]] InboxArea& own_inbox(int place) const;

  int rank_;
  int ranks_;
  bool is_one_node_ = false;
  std::optional<node::Segment> segment_;
  std::atomic<std::uint64_t> free_places_ = 0;
  InboxReader reader_;
};

}  // namespace allfold::mpi::rma
