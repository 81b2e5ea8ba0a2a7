#pragma once

#include <mpi.h>

#include <mutex>
#include <span>

#include "engine/quota.hpp"

namespace allfold::mpi::rma {

/// The MPI objects through which origins reach a window that neither shared memory nor the kernel
/// can. They take three context ids, of which MPICH has 2,048. So there only a few windows have
/// their own, and the rest attach their memory to a set that they share with the same ranks.
class HelperWindows {
 public:
  /// This rank's memory. All ranks agree on the flags.
  struct Exposure {
    std::span<std::byte> memory;
    std::span<std::byte> control;
    bool is_dynamic;
    bool needs_control;
  };

  HelperWindows() = default;
  HelperWindows(const HelperWindows&) = delete;
  HelperWindows& operator=(const HelperWindows&) = delete;
  /// Without `close`, the MPI's objects leak.
  ~HelperWindows() = default;

  /// Both are collective. If any rank lacks something, none opens them.
  void open(MPI_Comm comm, const Exposure& exposure);
  void close();

  [[nodiscard]] bool are_open() const { return set_ != nullptr; }
  /// Then a displacement is an address. Otherwise it counts from the start of what was exposed.
  [[nodiscard]] bool are_shared() const { return set_->is_shared; }

  /// A window on the memory that is always locked.
  [[nodiscard]] MPI_Win shadow() const { return set_->shadow; }
  [[nodiscard]] MPI_Win control() const { return set_->control; }
  /// MPI lets one thread of a process ask for a lock on `control` at a time.
  [[nodiscard]] std::mutex& control_mutex() const { return set_->control_mutex; }
  /// A private communicator for the window's collective calls. It may be null.
  [[nodiscard]] MPI_Comm messages() const { return are_open() ? set_->messages : MPI_COMM_NULL; }

 private:
  struct Set {
    engine::Quota::Ticket ticket;
    MPI_Win shadow = MPI_WIN_NULL;
    MPI_Win control = MPI_WIN_NULL;
    MPI_Comm messages = MPI_COMM_NULL;
    std::mutex control_mutex;

    bool is_shared = false;
    MPI_Group group = MPI_GROUP_NULL;
    int number = 0;  ///< The same on all ranks, and different for each set of a group.
    unsigned generation = 0;
    int users = 1;
    Set* next = nullptr;
  };

  static inline constinit Set* shared_sets = nullptr;
  static inline constinit std::mutex shared_sets_mutex;

  static Set* make_set(MPI_Comm comm, engine::Quota& quota, const Exposure* exposure);
  static void free_set(Set* set);
  void join_shared_set(MPI_Comm comm);
  void make_shared_set(MPI_Comm comm);
  bool attach(const Exposure& exposure);

  Set* set_ = nullptr;
  void* attached_memory_ = nullptr;
  void* attached_control_ = nullptr;
};

}  // namespace allfold::mpi::rma
