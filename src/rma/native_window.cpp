#include "rma/native_window.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>

#include "memory/allocation.hpp"
#include "memory/device/resources.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/native_count.hpp"
#include "mpi/progress.hpp"
#include "mpi/startup.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi::rma {
namespace {

#ifdef ALLFOLD_HAS_LARGE_COUNTS
using NativeUnit = MPI_Aint;
#else
using NativeUnit = int;
#endif

NativeUnit unit_of(const Creation& creation) {
  return narrow<NativeUnit>(creation.displacement_unit, "the displacement unit");
}

/// A copy of the user's hints that makes the MPI align each rank's memory.
class AlignedParts {
 public:
  explicit AlignedParts(MPI_Info given) {
    check(given == MPI_INFO_NULL ? PMPI_Info_create(&info_) : PMPI_Info_dup(given, &info_));
    PMPI_Info_set(info_, "alloc_shared_noncontig", "true");
  }
  AlignedParts(const AlignedParts&) = delete;
  AlignedParts& operator=(const AlignedParts&) = delete;
  ~AlignedParts() { PMPI_Info_free(&info_); }

  [[nodiscard]] MPI_Info handle() const { return info_; }

 private:
  MPI_Info info_ = MPI_INFO_NULL;
};

/// The ranks of `comm` on a communicator whose errors return, for while a window is made. It fails
/// only for want of a context id, which the window would need too. So unlike `create_twin`, it need
/// not touch the error handler of `comm`.
class QuietCopy {
 public:
  explicit QuietCopy(MPI_Comm comm) {
    check(PMPI_Comm_split(comm, 0, 0, &comm_));
    PMPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
  }
  QuietCopy(const QuietCopy&) = delete;
  QuietCopy& operator=(const QuietCopy&) = delete;
  ~QuietCopy() { PMPI_Comm_free(&comm_); }

  [[nodiscard]] MPI_Comm handle() const { return comm_; }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
};

int ranks_of(MPI_Comm comm) {
  int ranks = 0;
  check(PMPI_Comm_size(comm, &ranks));
  return ranks;
}

/// Collective. The MPI may take one machine for several nodes. MPICH then makes a shared window
/// all the same, and gives each rank its own memory for that of the others.
bool mpi_shares_memory(const QuietCopy& comm) {
  MPI_Comm node = MPI_COMM_NULL;
  const bool is_split = PMPI_Comm_split_type(comm.handle(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                                             &node) == MPI_SUCCESS;
  const bool has_all = is_split && ranks_of(node) == ranks_of(comm.handle());
  if (is_split) PMPI_Comm_free(&node);
  return all_agree(Ranks{comm.handle()}, has_all);
}

/// Collective. Whether the MPI's shared memory has room for all parts. Without it, MPICH's window
/// crashes at a later store, and Open MPI fails on one rank while the others wait.
bool has_room_to_share(const Creation& creation) {
  if (ranks_of(creation.comm) == 1) return true;
  constexpr std::int64_t kib = 1024;
  // Open MPI wants 5% to spare, and both MPIs add some pages.
  std::int64_t shortage = (creation.size + creation.size / 16 + 4 * sysconf(_SC_PAGESIZE)) / kib;
  int rank = 0;
  check(PMPI_Comm_rank(creation.comm, &rank));
  const char* chosen = is_mpich ? nullptr : std::getenv("OMPI_MCA_osc_sm_backing_directory");
  struct statvfs room{};
  if (rank == 0 && statvfs(chosen == nullptr ? "/dev/shm" : chosen, &room) == 0)
    shortage -= static_cast<std::int64_t>(room.f_bavail * room.f_frsize / kib);
  check(PMPI_Allreduce(MPI_IN_PLACE, &shortage, 1, MPI_INT64_T, MPI_SUM, creation.comm));
  return shortage <= 0;
}

/// Collective. A rank that has failed alone may have left the others inside the MPI's call. It
/// then throws, as the error would have been raised without Allfold.
bool all_have_succeeded(const QuietCopy& comm, int status) {
  constexpr std::chrono::seconds patience{5};
  static constinit thread_local int have_all = 0;  // It outlives a request that never ends.
  have_all = status == MPI_SUCCESS ? 1 : 0;
  MPI_Request request = MPI_REQUEST_NULL;
  check_private(
      PMPI_Iallreduce(MPI_IN_PLACE, &have_all, 1, MPI_INT, MPI_MIN, comm.handle(), &request));
  if (status != MPI_SUCCESS && !comes_true_within(patience, [&] { return has_completed(request); }))
    check_private(status);
  check_private(PMPI_Wait(&request, MPI_STATUS_IGNORE));
  return have_all == 1;
}

MPI_Aint misplacement_of(MPI_Win window, const void* base) {
  void* believed = nullptr;
  int is_set = 0;
  check(PMPI_Win_get_attr(window, MPI_WIN_BASE, static_cast<void*>(&believed), &is_set));
  return is_set == 0 ? 0 : reinterpret_cast<MPI_Aint>(base) - reinterpret_cast<MPI_Aint>(believed);
}

/// Open MPI aligns a window's memory to 8 bytes or less, and the library's items may need more.
std::int64_t slack_of(const Creation& creation) {
  return creation.owner == Owner::library ? memory::cache_line : 0;
}

void* aligned_for(const Creation& creation, void* base) {
  if (creation.owner == Owner::program) return base;
  return displace(base, Offset{-reinterpret_cast<std::intptr_t>(base) & (slack_of(creation) - 1)});
}

int allocate_shared_on(MPI_Comm comm, const Creation& creation, MPI_Info info,
                       NativeWindow& window) {
  const int status = ALLFOLD_WIDEST(PMPI_Win_allocate_shared)(
      creation.size + slack_of(creation), unit_of(creation), info, comm,
      static_cast<void*>(&window.base), &window.handle);
  window.base = aligned_for(creation, window.base);
  return status;
}

int create_on(MPI_Comm comm, const Creation& creation, MPI_Win& handle) {
  return creation.flavor == Flavor::dynamic
             ? PMPI_Win_create_dynamic(creation.info, comm, &handle)
             : ALLFOLD_WIDEST(PMPI_Win_create)(creation.base, creation.size, unit_of(creation),
                                               creation.info, comm, &handle);
}

/// Open MPI may have no component for a lone rank's own memory. An empty shared window then gives
/// the handle and the epochs. Its puts and gets take any offset, so it counts as misplaced.
bool create_alone(const Creation& creation, NativeWindow& window) {
  const QuietCopy quiet{creation.comm};
  if (create_on(quiet.handle(), creation, window.handle) == MPI_SUCCESS) return true;
  void* unused = nullptr;
  window.stands_in = !memory::is_on_device(creation.base) &&
                     ALLFOLD_WIDEST(PMPI_Win_allocate_shared)(
                         0, unit_of(creation), creation.info, quiet.handle(),
                         static_cast<void*>(&unused), &window.handle) == MPI_SUCCESS;
  return window.stands_in;
}

}  // namespace

NativeWindow NativeWindow::allocate_shared(const Creation& creation,
                                           std::optional<bool>& mpi_shares) {
  if (!mpi_shares) mpi_shares = mpi_shares_memory(QuietCopy{creation.comm});
  NativeWindow window{.is_shared = *mpi_shares};
  if (creation.flavor == Flavor::allocate_shared) {
    check(allocate_shared_on(creation.comm, creation, creation.info, window));
    return window;
  }
  if (!window.is_shared || !has_room_to_share(creation)) return {};
  const QuietCopy quiet{creation.comm};
  const int status =
      allocate_shared_on(quiet.handle(), creation, AlignedParts{creation.info}.handle(), window);
  return all_have_succeeded(quiet, status) ? window : NativeWindow{};
}

NativeWindow NativeWindow::make(const Creation& creation) {
  NativeWindow window{.base = creation.base};
  if (creation.flavor == Flavor::allocate) {
    check(ALLFOLD_WIDEST(PMPI_Win_allocate)(creation.size, unit_of(creation),
                                            AlignedParts{creation.info}.handle(), creation.comm,
                                            static_cast<void*>(&window.base), &window.handle));
    return window;
  }
  if (is_mpich || ranks_of(creation.comm) > 1 || !create_alone(creation, window))
    check(create_on(creation.comm, creation, window.handle));
  if (window.stands_in || (creation.flavor == Flavor::create && creation.size != 0))
    window.misplacement = misplacement_of(window.handle, window.base);
  return window;
}

void* NativeWindow::shared_base(const Creation& creation, int rank) const {
  MPI_Aint length = 0;
  NativeUnit unit = 0;
  void* here = nullptr;
  check(ALLFOLD_WIDEST(PMPI_Win_shared_query)(handle, rank, &length, &unit,
                                              static_cast<void*>(&here)));
  return aligned_for(creation, here);
}

}  // namespace allfold::mpi::rma
