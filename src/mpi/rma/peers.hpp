#pragma once

#include <optional>
#include <vector>

#include "mpi/quota.hpp"
#include "mpi/rma/control.hpp"
#include "mpi/rma/window_state.hpp"
#include "node/segment.hpp"

namespace allfold::mpi::rma {

/// One rank's memory, as all ranks know it.
struct Peer {
  void* base;
  std::int64_t size;
  std::int64_t displacement_unit;
  const std::uint64_t* token_address;  ///< Reading `token` there shows that a process is this one.
  std::uint64_t token;
  std::int32_t process;
  std::uint32_t trusted_scalars;  ///< A bit for each `Scalar` that the MPI accumulates rightly.
  bool is_on_device;
  MPI_Aint misplacement;  ///< As in `WindowState`.

  /// Where the shadow window starts. MPICH over UCX would round any other base down, unseen.
  [[nodiscard]] MPI_Aint shadow_start() const { return reinterpret_cast<MPI_Aint>(base) / 16 * 16; }
};

/// The ranks of a window, and the ways to reach their memory. All ranks have the same ways.
class Peers {
 public:
  /// Each takes up to three more of MPICH's 2,048 context ids.
  static constexpr int most_with_helpers = 256;

  /// Collective.
  explicit Peers(const Creation& creation);
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  ~Peers();

  /// Collective.
  void free();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(peers_.size()); }
  [[nodiscard]] const Peer& operator[](int rank) const { return peers_[rank]; }
  [[nodiscard]] MPI_Group group() const { return group_; }
  [[nodiscard]] bool is_dynamic() const { return flavor_ == Flavor::dynamic; }

  /// Null for the library's own memory on one node.
  [[nodiscard]] MPI_Win window() const { return window_; }
  /// Whether epochs are the MPI's. Otherwise they rest on `Control` alone.
  [[nodiscard]] bool uses_mpi_epochs() const { return uses_mpi_epochs_; }
  [[nodiscard]] bool trusts_mpi_with(Element element) const {
    return !element.is_pair() &&
           (trusted_scalars_ >> static_cast<unsigned>(element.value) & 1) != 0;
  }
  [[nodiscard]] bool has_device_memory() const { return has_device_memory_; }

  /// Whether every rank's `Control` is in shared memory. Otherwise only this rank's is at hand.
  [[nodiscard]] bool share_a_node() const { return segment_.has_value(); }
  [[nodiscard]] Control& control(int rank) const {
    return *reinterpret_cast<Control*>(controls_ + rank * control_stride_);
  }
  [[nodiscard]] MPI_Win control_window() const { return control_window_; }

  /// Whether all the memory is shared.
  [[nodiscard]] bool is_mapped() const { return !mapped_.empty(); }
  /// The MPI's epochs on shared memory order loads and stores, so none opens before its target has.
  [[nodiscard]] bool open_together() const { return is_mapped() && uses_mpi_epochs_; }
  /// Where this process has an address of `rank`, which is this rank or has mapped memory.
  [[nodiscard]] void* local_address(int rank, void* address) const {
    return rank == rank_ ? address : displace(address, mapped_[rank]);
  }

  [[nodiscard]] bool have_inboxes() const { return have_inboxes_; }
  [[nodiscard]] Mailbox& mailbox(int rank) const {
    return *reinterpret_cast<Mailbox*>(controls_ + (rank + 1) * control_stride_ - sizeof(Mailbox));
  }

  /// A second window on the same memory that is always locked, or null.
  [[nodiscard]] MPI_Win shadow() const { return shadow_; }
  /// A private communicator, for a window across nodes that is not dynamic. It may be null.
  [[nodiscard]] MPI_Comm messages() const { return messages_; }
  /// Whether an origin can read and write a target's memory by some means.
  [[nodiscard]] bool are_reachable() const { return are_reachable_; }

 private:
  void* make_window(const Creation& creation);
  void* allocate_shared(const Creation& creation);
  void exchange(const Creation& creation, void* base);
  void share_controls(const Creation& creation);
  void make_helper_windows(MPI_Comm comm);
  [[nodiscard]] bool can_read_every_process() const;

  Flavor flavor_;
  int rank_ = 0;
  std::vector<Peer> peers_;
  std::vector<Offset> mapped_;  // From each rank's addresses to ours.
  std::byte* controls_ = nullptr;
  std::size_t control_stride_ = 0;
  std::uint32_t trusted_scalars_ = ~0U;
  bool uses_mpi_epochs_ = true;
  bool has_device_memory_ = false;
  bool have_inboxes_ = false;
  bool are_reachable_ = false;
  bool is_shared_ = false;
  std::uint64_t token_ = 0;
  std::optional<node::Segment> segment_;
  memory::Allocation own_control_;
  memory::Allocation own_memory_;
  Quota::Ticket ticket_;
  MPI_Group group_ = MPI_GROUP_NULL;
  MPI_Win window_ = MPI_WIN_NULL;
  MPI_Win control_window_ = MPI_WIN_NULL;
  MPI_Comm messages_ = MPI_COMM_NULL;
  MPI_Win shadow_ = MPI_WIN_NULL;
};

}  // namespace allfold::mpi::rma
