// The calls that make and free windows, and those that would betray how we made one.
#include "mpi/job.hpp"
#include "preload/window_table.hpp"

namespace allfold::preload {
namespace {

using mpi::rma::Flavor;

/// Whether the MPI would refuse the call, which it then does in its own words.
bool is_refused_by_mpi(const mpi::rma::Creation& creation) {
  if (creation.comm == MPI_COMM_NULL || creation.comm == MPI_Comm{} || creation.size < 0 ||
      creation.displacement_unit <= 0) {
    return true;
  }
  int is_inter = 0;
  return PMPI_Comm_test_inter(creation.comm, &is_inter) != MPI_SUCCESS || is_inter != 0;
}

/// A rank without memory to keep the answer must still come to the set-up's vote.
bool spans_jobs(MPI_Comm comm) {
  try {
    return reaches_another_job(comm);
  } catch (const std::bad_alloc&) {
    return !mpi::is_within_job(comm);
  }
}

int native_flavor(Flavor flavor) {
  return std::array{MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED,
                    MPI_WIN_FLAVOR_DYNAMIC}[static_cast<std::size_t>(flavor)];
}

int leave_to_mpi(FunctionRef<int()> native, const MPI_Win* win) {
  const int status = native();
  // The handle may have been ours, in an earlier session or before a PMPI_Win_free.
  if (status == MPI_SUCCESS) forget_window(*win);
  return status;
}

/// `memory` is the window's base, or the place for it if the flavour allocates.
int make_window(const char* function, Flavor flavor, void* memory, MPI_Aint size, MPI_Aint unit,
                MPI_Info info, MPI_Comm comm, MPI_Win* win, FunctionRef<int()> native) {
  const bool allocates = flavor == Flavor::allocate || flavor == Flavor::allocate_shared;
  const mpi::rma::Creation creation{
      mpi::rma::Owner::program, flavor, comm, allocates ? nullptr : memory, size, unit, info};
  if (windows_are_switched_off() || is_refused_by_mpi(creation)) return leave_to_mpi(native, win);
  try {
    if (spans_jobs(comm)) return leave_to_mpi(native, win);
    require_output(win, "win");
    if (allocates) require_output(memory, "baseptr");
    std::unique_ptr<KnownWindow> window;
    std::unique_ptr<WindowSlot> slot;
    std::unique_ptr<mpi::rma::WindowState> state;
    do_own_work(function, [&] {
      state = mpi::rma::WindowState::create(creation, [&] {
        window = std::make_unique<KnownWindow>();
        slot = std::make_unique<WindowSlot>();
      });
    });
    if (!state) {
      has_left_a_window = true;
      return leave_to_mpi(native, win);
    }
    const auto misplacements = state->misplacements();
    *window = {std::move(state), misplacements, native_flavor(flavor), size};
    remember_window(window->state->handle(), window.get(), std::move(slot));
    if (allocates) *static_cast<void**>(memory) = window->state->base();
    *win = window.release()->state->handle();
    return MPI_SUCCESS;
  } catch (...) {
    return raise_current_error(function, comm);
  }
}

int query_shared(auto native, MPI_Win win, auto... arguments) {
  // Only since MPI 4.1 may a window of another flavour be asked.
  constexpr bool takes_any_flavor = MPI_VERSION * 10 + MPI_SUBVERSION >= 41;
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5
  constexpr int refusal = MPI_ERR_WIN;
#else
  constexpr int refusal = MPI_ERR_RMA_FLAVOR;
#endif
  if (takes_any_flavor || !may_be_secretly_shared(win)) return native(win, arguments...);
  PMPI_Win_call_errhandler(win, refusal);
  return refusal;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ALLFOLD_ALLOCATING(name, flavor, Unit)                                                   \
  ALLFOLD_REPLACES int name(MPI_Aint size, Unit disp_unit, MPI_Info info, MPI_Comm comm,         \
                            void* baseptr, MPI_Win* win) {                                       \
    return make_window("MPI_Win_" #flavor, Flavor::flavor, baseptr, size, disp_unit, info, comm, \
                       win, [&] { return P##name(size, disp_unit, info, comm, baseptr, win); }); \
  }

#define ALLFOLD_WINDOW_MAKERS(Unit, suffix)                                                 \
  ALLFOLD_ALLOCATING(MPI_Win_allocate##suffix, allocate, Unit)                              \
  ALLFOLD_ALLOCATING(MPI_Win_allocate_shared##suffix, allocate_shared, Unit)                \
  ALLFOLD_REPLACES int MPI_Win_create##suffix(void* base, MPI_Aint size, Unit disp_unit,    \
                                              MPI_Info info, MPI_Comm comm, MPI_Win* win) { \
    return make_window(                                                                     \
        "MPI_Win_create", Flavor::create, base, size, disp_unit, info, comm, win,           \
        [&] { return PMPI_Win_create##suffix(base, size, disp_unit, info, comm, win); });   \
  }
// NOLINTEND(bugprone-macro-parentheses)

ALLFOLD_WINDOW_MAKERS(int, )
#ifdef ALLFOLD_HAS_LARGE_COUNTS
ALLFOLD_WINDOW_MAKERS(MPI_Aint, _c)
#endif

ALLFOLD_REPLACES int MPI_Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win* win) {
  return make_window("MPI_Win_create_dynamic", Flavor::dynamic, nullptr, 0, 1, info, comm, win,
                     [&] { return PMPI_Win_create_dynamic(info, comm, win); });
}

ALLFOLD_REPLACES int MPI_Win_free(MPI_Win* win) {
  try {
    require_output(win, "win");
  } catch (...) {
    return raise_current_error("MPI_Win_free", MPI_COMM_NULL);
  }
  KnownWindow* window = find_window(*win);
  if (window == nullptr) return PMPI_Win_free(win);
  try {
    do_own_work(__func__, [&] { free_window(*win, window); });
  } catch (...) {
    return raise_current_window_error("MPI_Win_free", *win);
  }
  *win = MPI_WIN_NULL;
  return MPI_SUCCESS;
}

ALLFOLD_REPLACES int MPI_Win_get_attr(MPI_Win win, int win_keyval, void* attribute_val, int* flag) {
  const int status = PMPI_Win_get_attr(win, win_keyval, attribute_val, flag);
  if (status != MPI_SUCCESS) return status;
  if (const auto value = true_attribute(win, win_keyval))
    *static_cast<void**>(attribute_val) = *value;
  return status;
}

ALLFOLD_REPLACES int MPI_Win_shared_query(MPI_Win win, int rank, MPI_Aint* size, int* disp_unit,
                                          void* baseptr) {
  return query_shared(PMPI_Win_shared_query, win, rank, size, disp_unit, baseptr);
}

#ifdef ALLFOLD_HAS_LARGE_COUNTS
ALLFOLD_REPLACES int MPI_Win_shared_query_c(MPI_Win win, int rank, MPI_Aint* size,
                                            MPI_Aint* disp_unit, void* baseptr) {
  return query_shared(PMPI_Win_shared_query_c, win, rank, size, disp_unit, baseptr);
}
#endif

}  // namespace allfold::preload
