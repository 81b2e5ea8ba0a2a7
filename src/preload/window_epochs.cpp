// The calls that open and close a window's epochs, and those that change its memory.
#include <sched.h>

#include "node/relax.hpp"
#include "preload/window_table.hpp"

namespace allfold::preload {
namespace {

using mpi::rma::WindowState;

template <class Ours, class Native>
[[gnu::always_inline]] inline int on_window(const char* function, MPI_Win win, const Ours& ours,
                                            const Native& native) {
  const KnownWindow* window = find_window(win);
  if (window == nullptr) return native();
  try {
    if (start().report) [[unlikely]] {
      record_own_work(function, [ours, window] { ours(*window->state); });
    } else {
      ours(*window->state);
    }
    return MPI_SUCCESS;
  } catch (...) {
    return raise_current_window_error(function, win);
  }
}

/// For a call whose last argument is the window, and whose others `method` takes as they are.
template <auto method, auto native, class... Arguments>
[[gnu::always_inline]] inline int as_method(const char* function, MPI_Win win,
                                            Arguments... arguments) {
  return on_window(
      function, win, [&](WindowState& state) { (state.*method)(arguments...); },
      [&] { return native(arguments..., win); });
}

/// For a call that stays the MPI's. An allocated window may be a shared one underneath, on which
/// the MPI would make no progress, and never let the rank run that a polling program waits for.
template <auto native, class... Arguments>
[[gnu::always_inline]] inline int polled(const char* function, MPI_Win win,
                                         Arguments... arguments) {
  const KnownWindow* window = find_window(win);
  if (window == nullptr) return native(arguments..., win);
  try {
    window->state->complete_served();
  } catch (...) {
    return raise_current_window_error(function, win);
  }
  WindowState::keep_mpi_going();
  if (node::is_crowded.load(std::memory_order_relaxed)) sched_yield();
  return native(arguments..., win);
}

}  // namespace

ALLFOLD_REPLACES int MPI_Win_fence(int assert, MPI_Win win) {
  return as_method<&WindowState::fence, PMPI_Win_fence>(__func__, win, assert);
}

ALLFOLD_REPLACES int MPI_Win_post(MPI_Group group, int assert, MPI_Win win) {
  return as_method<&WindowState::post, PMPI_Win_post>(__func__, win, group, assert);
}

ALLFOLD_REPLACES int MPI_Win_start(MPI_Group group, int assert, MPI_Win win) {
  return as_method<&WindowState::start, PMPI_Win_start>(__func__, win, group, assert);
}

ALLFOLD_REPLACES int MPI_Win_complete(MPI_Win win) {
  return as_method<&WindowState::complete, PMPI_Win_complete>(__func__, win);
}

ALLFOLD_REPLACES int MPI_Win_wait(MPI_Win win) {
  return as_method<&WindowState::wait, PMPI_Win_wait>(__func__, win);
}

ALLFOLD_REPLACES int MPI_Win_test(MPI_Win win, int* flag) {
  const auto test = [flag](WindowState& state) {
    require_output(flag, "flag");
    *flag = state.test() ? 1 : 0;
  };
  return on_window(__func__, win, test, [&] { return PMPI_Win_test(win, flag); });
}

ALLFOLD_REPLACES int MPI_Win_lock(int lock_type, int rank, int assert, MPI_Win win) {
  return as_method<&WindowState::lock, PMPI_Win_lock>(__func__, win, lock_type, rank, assert);
}

ALLFOLD_REPLACES int MPI_Win_unlock(int rank, MPI_Win win) {
  return as_method<&WindowState::unlock, PMPI_Win_unlock>(__func__, win, rank);
}

ALLFOLD_REPLACES int MPI_Win_lock_all(int assert, MPI_Win win) {
  return as_method<&WindowState::lock_all, PMPI_Win_lock_all>(__func__, win, assert);
}

ALLFOLD_REPLACES int MPI_Win_unlock_all(MPI_Win win) {
  return as_method<&WindowState::unlock_all, PMPI_Win_unlock_all>(__func__, win);
}

ALLFOLD_REPLACES int MPI_Win_flush(int rank, MPI_Win win) {
  return polled<PMPI_Win_flush>(__func__, win, rank);
}

ALLFOLD_REPLACES int MPI_Win_flush_local(int rank, MPI_Win win) {
  return polled<PMPI_Win_flush_local>(__func__, win, rank);
}

ALLFOLD_REPLACES int MPI_Win_flush_all(MPI_Win win) {
  return polled<PMPI_Win_flush_all>(__func__, win);
}

ALLFOLD_REPLACES int MPI_Win_flush_local_all(MPI_Win win) {
  return polled<PMPI_Win_flush_local_all>(__func__, win);
}

ALLFOLD_REPLACES int MPI_Win_sync(MPI_Win win) { return polled<PMPI_Win_sync>(__func__, win); }

ALLFOLD_REPLACES int MPI_Win_attach(MPI_Win win, void* base, MPI_Aint size) {
  return on_window(
      __func__, win, [&](WindowState& state) { state.attach(base, size); },
      [&] { return PMPI_Win_attach(win, base, size); });
}

ALLFOLD_REPLACES int MPI_Win_detach(MPI_Win win, const void* base) {
  return on_window(
      __func__, win, [&](WindowState& state) { state.detach(base); },
      [&] { return PMPI_Win_detach(win, base); });
}

}  // namespace allfold::preload
