#include "rma/helper_windows.hpp"

#include <array>
#include <memory>
#include <utility>

#include "mpi/cached_handle.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/startup.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi::rma {
namespace {

// Open MPI has 65,536 context ids, and attaches only 64 regions to a window, none overlapping.
constinit engine::Quota own_helper_sets{is_mpich ? 8 : 4096};
constinit engine::Quota shared_helper_sets{is_mpich ? 64 : 0};

/// Collective. Without one, MPICH reports success for a dynamic window that it has not made.
bool has_spare_context(MPI_Comm comm) {
  MPI_Comm copy = MPI_COMM_NULL;
  const bool has_one = PMPI_Comm_dup(comm, &copy) == MPI_SUCCESS;
  if (has_one) PMPI_Comm_free(&copy);
  return all_agree(Ranks{comm}, has_one);
}

/// Collective. A dynamic window if there is no memory. Null on all ranks if any has failed.
MPI_Win make_helper_window(MPI_Comm comm, const std::span<std::byte>* memory) {
  MPI_Win window = MPI_WIN_NULL;
  if (is_mpich && memory == nullptr && !has_spare_context(comm)) return window;
  const int status = memory == nullptr ? PMPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window)
                                       : PMPI_Win_create(memory->data(), std::ssize(*memory), 1,
                                                         MPI_INFO_NULL, comm, &window);
  if (!all_agree(Ranks{comm}, status == MPI_SUCCESS)) return MPI_WIN_NULL;
  PMPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  return window;
}

}  // namespace

void HelperWindows::open(MPI_Comm comm, const Exposure& exposure) {
  set_ = make_set(comm, own_helper_sets, &exposure);
  if (are_open()) {
    if (!exposure.needs_control || exposure.is_dynamic) PMPI_Comm_free(&set_->messages);
    return;
  }
  join_shared_set(comm);
  if (!are_open()) make_shared_set(comm);
  if (are_open() && !all_agree(Ranks{comm}, attach(exposure))) close();
}

void HelperWindows::close() {
  Set* set = std::exchange(set_, nullptr);
  if (set == nullptr) return;
  if (void* memory = std::exchange(attached_memory_, nullptr)) PMPI_Win_detach(set->shadow, memory);
  if (void* control = std::exchange(attached_control_, nullptr))
    PMPI_Win_detach(set->control, control);
  if (set->is_shared) {
    const std::scoped_lock lock{shared_sets_mutex};
    if (--set->users != 0) return;
    Set** link = &shared_sets;
    while (*link != set) link = &(*link)->next;
    *link = set->next;
  }
  free_set(set);
}

/// Without an exposure, both windows are dynamic.
HelperWindows::Set* HelperWindows::make_set(MPI_Comm comm, engine::Quota& quota,
                                            const Exposure* exposure) {
  std::unique_ptr<Set> set{new (std::nothrow) Set};
  if (set) set->ticket = quota.take();
  if (!all_agree(Ranks{comm}, set && set->ticket)) return nullptr;
  // Windows made on a twin call neither the user's error handler nor their attribute callbacks.
  const MPI_Comm twin = set->messages = create_twin(comm);
  const bool needs_control = exposure == nullptr || exposure->needs_control;
  const bool is_dynamic = exposure == nullptr || exposure->is_dynamic;
  bool is_whole = all_agree(Ranks{comm}, twin != MPI_COMM_NULL);
  if (is_whole && needs_control) {
    set->control = make_helper_window(twin, exposure == nullptr ? nullptr : &exposure->control);
    is_whole = set->control != MPI_WIN_NULL;
  }
  if (is_whole) set->shadow = make_helper_window(twin, is_dynamic ? nullptr : &exposure->memory);
  if (set->shadow == MPI_WIN_NULL) {
    free_set(set.release());
    return nullptr;
  }
  check_private(PMPI_Win_lock_all(MPI_MODE_NOCHECK, set->shadow));
  return set.release();
}

void HelperWindows::free_set(Set* set) {
  const std::unique_ptr<Set> owned{set};
  if (set->shadow != MPI_WIN_NULL) check_private(PMPI_Win_unlock_all(set->shadow));
  for (MPI_Win* window : {&set->shadow, &set->control}) {
    if (*window != MPI_WIN_NULL) check_private(PMPI_Win_free(window));
  }
  if (set->messages != MPI_COMM_NULL) PMPI_Comm_free(&set->messages);
  if (set->group != MPI_GROUP_NULL) PMPI_Group_free(&set->group);
}

void HelperWindows::join_shared_set(MPI_Comm comm) {
  MPI_Group group = MPI_GROUP_NULL;
  check(PMPI_Comm_group(comm, &group));
  {
    const std::scoped_lock lock{shared_sets_mutex};
    for (Set* set = shared_sets; set != nullptr && !are_open(); set = set->next) {
      int likeness = MPI_UNEQUAL;
      if (set->generation == generation) PMPI_Group_compare(set->group, group, &likeness);
      if (likeness != MPI_IDENT) continue;
      ++set->users;
      set_ = set;
    }
  }
  PMPI_Group_free(&group);
  // Another thread may have made or freed a set on some ranks already, and on others not yet.
  const int number = are_open() ? set_->number : 0;
  std::array bounds{number, -number};
  check(PMPI_Allreduce(MPI_IN_PLACE, bounds.data(), 2, MPI_INT, MPI_MAX, comm));
  if (bounds[0] != -bounds[1]) close();
}

void HelperWindows::make_shared_set(MPI_Comm comm) {
  set_ = make_set(comm, shared_helper_sets, nullptr);
  if (!are_open()) return;
  static constinit std::atomic<int> sets_made{0};
  set_->number = ++sets_made;
  check(PMPI_Bcast(&set_->number, 1, MPI_INT, 0, comm));
  check(PMPI_Comm_group(comm, &set_->group));
  // Threads could fence two windows at once, and the collectives would cross.
  int level = MPI_THREAD_MULTIPLE;
  if (world_is_running()) PMPI_Query_thread(&level);
  if (!all_agree(Ranks{comm}, level != MPI_THREAD_MULTIPLE)) PMPI_Comm_free(&set_->messages);
  set_->generation = generation;
  set_->is_shared = true;
  const std::scoped_lock lock{shared_sets_mutex};
  set_->next = std::exchange(shared_sets, set_);
}

bool HelperWindows::attach(const Exposure& exposure) {
  const auto attach_to = [](MPI_Win window, std::span<std::byte> memory, void*& attached) {
    if (memory.empty()) return true;
    if (PMPI_Win_attach(window, memory.data(), std::ssize(memory)) != MPI_SUCCESS) return false;
    attached = memory.data();
    return true;
  };
  return attach_to(shadow(), exposure.memory, attached_memory_) &&
         (!exposure.needs_control || attach_to(control(), exposure.control, attached_control_));
}

}  // namespace allfold::mpi::rma
