#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "mpi/handle_hash.hpp"
#include "mpi/rma/window_state.hpp"
#include "preload/entry.hpp"

/// The program's windows, by handle. An attribute would take as long to read as a put takes.
namespace allfold::preload {

struct KnownWindow {
  std::unique_ptr<mpi::rma::WindowState> state;
  mpi::rma::Flavor flavor;  ///< As the program asked for it.
  std::vector<MPI_Aint> misplacements = state->misplacements();
};

/// Slots are reused but never unlinked, so readers need no lock. `window` is written only while no
/// thread may use the slot's handle.
struct WindowSlot {
  std::atomic<MPI_Win> handle{MPI_WIN_NULL};
  KnownWindow* window = nullptr;  ///< Owned. It leaks if the program never frees it.
  WindowSlot* next = nullptr;
};

inline constexpr int window_chain_bits = 10;
inline constinit std::array<std::atomic<WindowSlot*>, 1 << window_chain_bits> window_chains{};

[[gnu::always_inline]] inline std::atomic<WindowSlot*>& chain_of(MPI_Win win) {
  return window_chains[mpi::hash_handle<window_chain_bits>(win)];
}

[[gnu::always_inline]] inline WindowSlot* slot_holding(MPI_Win handle,
                                                       const std::atomic<WindowSlot*>& chain) {
  WindowSlot* slot = chain.load(std::memory_order_acquire);
  while (slot != nullptr && slot->handle.load(std::memory_order_acquire) != handle) {
    slot = slot->next;
  }
  return slot;
}

/// Null if the handle is not one of ours.
[[gnu::always_inline]] inline KnownWindow* find_window(MPI_Win win) {
  const WindowSlot* slot = slot_holding(win, chain_of(win));
  return slot == nullptr || win == MPI_WIN_NULL ? nullptr : slot->window;
}

void remember_window(MPI_Win win, KnownWindow* window);
/// Must come before the MPI frees the handle, which another thread may then get at once.
void forget_window(MPI_Win win);

/// Whether ALLFOLD_DISABLE names an accumulate. They are atomic only if all take one route.
bool windows_are_switched_off();

/// Whether the MPI may take `win` for a shared window, though the program did not ask for one.
inline bool may_be_secretly_shared(MPI_Win win) {
  const KnownWindow* window = find_window(win);
  return window != nullptr && window->flavor == mpi::rma::Flavor::allocate;
}

/// The base that the program gave, if the MPI may believe in another.
inline std::optional<void*> true_base(MPI_Win win) {
  const KnownWindow* window = find_window(win);
  if (window == nullptr || window->misplacements.empty()) return std::nullopt;
  return window->state->base();
}

inline void require_output(const void* pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, "the argument {} is null", name);
}

}  // namespace allfold::preload
