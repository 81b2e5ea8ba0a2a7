#include "preload/window_table.hpp"

#include <mutex>
#include <utility>

#include "mpi/mpich_rules.hpp"

namespace allfold::preload {
namespace {

constinit std::mutex window_writers;

/// A window leaves the table before the MPI frees its handle, which another thread may then get at
/// once. But attribute callbacks still ask about it, and may free other windows.
struct WindowBeingFreed {
  MPI_Win handle;
  KnownWindow* window;
  const WindowBeingFreed* outer;
};
constinit thread_local const WindowBeingFreed* being_freed = nullptr;

KnownWindow* find_even_if_being_freed(MPI_Win win) {
  for (const WindowBeingFreed* each = being_freed; each != nullptr; each = each->outer) {
    if (each->handle == win) return each->window;
  }
  return find_window(win);
}

}  // namespace

void remember_window(MPI_Win win, KnownWindow* window, std::unique_ptr<WindowSlot> spare) {
  const std::scoped_lock lock{window_writers};
  std::atomic<WindowSlot*>& chain = chain_of(win);
  // The handle is still here if its last window ended with a session, or through PMPI.
  WindowSlot* slot = slot_holding(win, chain);
  if (slot == nullptr) slot = slot_holding(MPI_WIN_NULL, chain);
  if (slot == nullptr) {
    slot = spare.release();
    slot->next = chain.load(std::memory_order_relaxed);
    chain.store(slot, std::memory_order_release);
  }
  slot->window = window;
  slot->handle.store(win, std::memory_order_release);
}

void forget_window(MPI_Win win) {
  const std::scoped_lock lock{window_writers};
  if (WindowSlot* slot = slot_holding(win, chain_of(win))) {
    slot->handle.store(MPI_WIN_NULL, std::memory_order_release);
  }
}

void free_window(MPI_Win win, KnownWindow* window) {
  const WindowBeingFreed entry{win, window, being_freed};
  forget_window(win);
  being_freed = &entry;
  try {
    window->state->free();
  } catch (...) {
    being_freed = entry.outer;
    remember_window(win, window, std::make_unique<WindowSlot>());
    throw;
  }
  being_freed = entry.outer;
  delete window;
}

std::optional<void*> true_attribute(MPI_Win win, int key) {
  KnownWindow* window = find_even_if_being_freed(win);
  if (window == nullptr) return std::nullopt;
  if (key == MPI_WIN_CREATE_FLAVOR) return &window->flavor;
  if (window->misplacements.empty()) return std::nullopt;
  if (key == MPI_WIN_SIZE) return &window->size;
  if (key == MPI_WIN_BASE) return window->state->base();
  return std::nullopt;
}

bool may_be_secretly_shared(MPI_Win win) {
  const KnownWindow* window = find_even_if_being_freed(win);
  return window != nullptr && (window->flavor == MPI_WIN_FLAVOR_ALLOCATE ||
                               (!mpi::is_mpich && !window->misplacements.empty()));
}

}  // namespace allfold::preload
