#pragma once

#include <optional>
#include <vector>

#include "engine/quota.hpp"
#include "node/shared_heap.hpp"
#include "rma/control.hpp"
#include "rma/helper_windows.hpp"
#include "rma/native_window.hpp"

namespace allfold::mpi::rma {

class Commons;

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
  MPI_Aint control_address;
  node::Loan loan;  ///< If a created window lies in a shared buffer.
};

/// The ranks of a window, and the ways to reach their memory. All ranks have the same ways.
class Peers {
 public:
  /// Local. It takes the memory that no window can do without.
  explicit Peers(const Creation& creation);
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  ~Peers();

  /// The place that this rank has taken in the communicator's commons, or -1.
  [[nodiscard]] int place() const { return place_.number; }
  [[nodiscard]] Commons& commons() const { return *place_.commons; }

  /// Collective. It throws `TeamLacksMemory` only before it has made anything.
  void connect(const Creation& creation, bool agree_on_place);
  /// Collective.
  void free();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(peers_.size()); }
  [[nodiscard]] const Peer& operator[](int rank) const { return peers_[rank]; }
  [[nodiscard]] MPI_Group group() const { return group_; }
  [[nodiscard]] bool is_dynamic() const { return flavor_ == Flavor::dynamic; }

  /// Null for the library's own memory on one node.
  [[nodiscard]] MPI_Win window() const { return native_.handle; }
  [[nodiscard]] bool window_stands_in() const { return native_.stands_in; }
  /// Whether epochs are the MPI's. Otherwise they rest on `Control` alone.
  [[nodiscard]] bool uses_mpi_epochs() const { return uses_mpi_epochs_; }
  [[nodiscard]] bool trusts_mpi_with(Element element) const {
    return !element.is_pair() &&
           (trusted_scalars_ >> static_cast<unsigned>(element.value) & 1) != 0;
  }
  [[nodiscard]] bool has_device_memory() const { return has_device_memory_; }

  /// Whether every rank's `Control` is in shared memory. Otherwise only this rank's is at hand.
  [[nodiscard]] bool share_a_node() const { return share_a_node_; }
  [[nodiscard]] Control& control(int rank) const {
    return *reinterpret_cast<Control*>(controls_ + rank * control_stride_);
  }

  /// Whether all the memory is shared.
  [[nodiscard]] bool is_mapped() const { return !mapped_.empty(); }
  /// The MPI's epochs on shared memory order loads and stores, so none opens before its target has.
  [[nodiscard]] bool open_together() const {
    return is_mapped() && uses_mpi_epochs_ && native_.is_shared;
  }
  /// On memory that it does not know to be shared, the MPI may still be at work for an earlier
  /// epoch.
  [[nodiscard]] bool is_mapped_behind_mpi() const {
    return is_mapped() && uses_mpi_epochs_ && !native_.is_shared;
  }
  /// Where this process has an address of `rank`, which is this rank or has mapped memory.
  [[nodiscard]] void* local_address(int rank, void* address) const {
    return rank == rank_ ? address : displace(address, mapped_[rank]);
  }

  [[nodiscard]] bool have_inboxes() const { return have_inboxes_; }
  [[nodiscard]] InboxArea& inbox_area(int rank) const {
    return *reinterpret_cast<InboxArea*>(controls_ + (rank + 1) * control_stride_ -
                                         sizeof(InboxArea));
  }

  [[nodiscard]] bool have_batch_rooms() const { return have_batch_rooms_; }
  [[nodiscard]] const HelperWindows& helpers() const { return helpers_; }
  /// The displacements, in the helper windows, of an address of `rank` and of its `Control`.
  [[nodiscard]] MPI_Aint shadow_displacement(int rank, const void* address) const {
    return reinterpret_cast<MPI_Aint>(address) - (helpers_.are_shared() ? 0 : shadow_start(rank));
  }
  [[nodiscard]] MPI_Aint control_displacement(int rank) const {
    return helpers_.are_shared() ? peers_[rank].control_address : 0;
  }
  /// A private communicator, for a window across nodes that is not dynamic. It may be null.
  [[nodiscard]] MPI_Comm messages() const {
    return share_a_node() || is_dynamic() ? MPI_COMM_NULL : helpers_.messages();
  }
  /// Whether an origin can read and write a target's memory by some means.
  [[nodiscard]] bool are_reachable() const { return are_reachable_; }

 private:
  /// It goes back to its commons when it is destroyed.
  struct Place {
    Place() = default;
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place() { move_to(nullptr); }
    void move_to(std::shared_ptr<Commons> other);

    std::shared_ptr<Commons> commons;
    int number = -1;
    bool has_inbox = false;
  };

  void renew_commons(const Creation& creation, bool knows_one_node);
  void share_controls();
  void make_own_control(Bytes room);
  void make_batch_rooms(MPI_Comm comm);
  void make_window(Creation creation);
  void exchange(const Creation& creation);
  void map_shared_buffers(MPI_Comm comm);
  void open_helpers(MPI_Comm comm);
  [[nodiscard]] bool can_read_every_process() const;
  /// MPICH over UCX would round any other base down, unseen.
  [[nodiscard]] MPI_Aint shadow_start(int rank) const {
    return reinterpret_cast<MPI_Aint>(peers_[rank].base) / 16 * 16;
  }

  Flavor flavor_;
  int rank_ = 0;
  std::vector<Peer> peers_;
  std::vector<Offset> mapped_;  // From each rank's addresses to ours.
  std::byte* controls_ = nullptr;
  std::size_t control_stride_ = 0;
  std::uint32_t trusted_scalars_ = ~0U;
  bool share_a_node_ = false;
  bool uses_mpi_epochs_ = true;
  bool has_device_memory_ = false;
  bool have_inboxes_ = false;
  bool have_batch_rooms_ = false;
  bool are_reachable_ = false;
  bool is_exposed_ = false;
  std::uint64_t token_ = 0;
  Place place_;
  node::Borrower borrower_;
  memory::Allocation own_control_;
  memory::Allocation own_memory_;
  engine::Quota::Ticket put_batch_ticket_;
  MPI_Group group_ = MPI_GROUP_NULL;
  NativeWindow native_;
  HelperWindows helpers_;
};

}  // namespace allfold::mpi::rma
