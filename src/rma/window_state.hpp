#pragma once

#include <mpi.h>

#include <atomic>
#include <memory>
#include <span>

#include "allfold/handles.hpp"
#include "core/function_ref.hpp"
#include "mpi/arguments.hpp"
#include "node/pacer.hpp"

/// One-sided accumulates, for `allfold::Window` and the drop-in alike. docs/drop-in.md says how a
/// route is chosen. Every function throws an `Error` before anything is written.
namespace allfold::mpi::rma {

enum class Flavor : std::uint8_t { create, allocate, allocate_shared, dynamic };

/// Whether the program has the MPI handle too, and may use it for puts and gets.
enum class Owner : bool { program, library };

struct Creation {
  Owner owner;
  Flavor flavor;
  MPI_Comm comm;
  void* base;  ///< For `create`.
  std::int64_t size;
  std::int64_t displacement_unit;
  MPI_Info info = MPI_INFO_NULL;
};

struct Items {
  std::int64_t count = 0;
  AnyType type = MPI_DATATYPE_NULL;
};

/// The arguments of any of the four calls, unchecked. With `no_op`, the origin is ignored.
struct AccumulateCall {
  enum class Kind : std::uint8_t { accumulate, get_accumulate, fetch_and_op, compare_and_swap };

  Kind kind;
  AnyOp op;  ///< `replace` for a compare-and-swap.
  const void* origin;
  Items origin_items;
  int target;  ///< May be MPI_PROC_NULL.
  std::int64_t displacement;
  Items target_items;
  void* result = nullptr;
  Items result_items{};
  const void* compare = nullptr;
  /// For a request form: the buffers are not used after a call that Allfold served.
  bool completes_locally = false;
};

/// One rank's part of a window. Threads may use it as MPI allows them to.
class WindowState {
 public:
  /// Collective. It makes the MPI's window too. `allocate` takes what memory the caller will need.
  /// If a rank has too little, a program's window is null on all ranks, and is left to the MPI.
  static std::unique_ptr<WindowState> create(
      const Creation& creation, FunctionRef<void()> allocate = [] {});

  WindowState() = default;
  WindowState(const WindowState&) = delete;
  WindowState& operator=(const WindowState&) = delete;
  /// Local, and calls no MPI function that could wait. Without `free`, the MPI's windows leak.
  virtual ~WindowState() = default;

  /// Collective. After it, only the destructor may be called.
  virtual void free() = 0;

  /// The library's windows may have none. It may be a shared window, whatever the flavour.
  [[nodiscard]] virtual MPI_Win handle() const = 0;
  [[nodiscard]] virtual void* base() const = 0;

  /// Any route but `served` means that nothing was done, and that the caller must make its own call
  /// to the MPI. That happens only in the program's windows.
  [[nodiscard]] virtual Reason perform(const AccumulateCall& access) = 0;

  /// By how many bytes the MPI's puts and gets fall short of each rank's memory; empty if by none.
  /// MPICH over UCX rounds a base down to a multiple of 16, and a stand-in has none of the memory.
  [[nodiscard]] virtual std::span<const MPI_Aint> misplacements() const = 0;
  [[nodiscard]] virtual bool is_locked(int target) const = 0;

  /// The program is about to call the MPI's put or get. A fence that follows neither may skip the
  /// MPI's.
  void note_native_access() noexcept { needs_mpi_fence_.store(true, std::memory_order_relaxed); }

  /// Counts a call that a program may poll with, and now and then runs MPI's progress engine. On
  /// shared memory neither Allfold nor the MPI would, and a peer may be waiting for a message.
  [[gnu::always_inline]] static void keep_mpi_going() noexcept {
    if (pacer.is_due()) poke_mpi();
  }

  /// As their namesakes in MPI, which they call as needed.
  virtual void fence(int assertions) = 0;
  virtual void post(MPI_Group origins, int assertions) = 0;
  virtual void start(MPI_Group targets, int assertions) = 0;
  virtual void complete() = 0;
  virtual void wait() = 0;
  [[nodiscard]] virtual bool test() = 0;
  virtual void lock(int lock_type, int target, int assertions) = 0;
  virtual void unlock(int target) = 0;
  virtual void lock_all(int assertions) = 0;
  virtual void unlock_all() = 0;
  virtual void attach(void* base, std::int64_t size) = 0;
  virtual void detach(const void* base) = 0;

  virtual void flush(int target) = 0;
  virtual void flush_all() = 0;
  /// Allfold's part of a flush, for a caller that makes the MPI's itself.
  virtual void complete_served() = 0;

 protected:
  std::atomic<bool> needs_mpi_fence_ = true;  // Here, as a virtual call would slow every put.

 private:
  static void poke_mpi() noexcept;

  static inline constinit thread_local node::Pacer pacer;
};

}  // namespace allfold::mpi::rma
