#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "mpi/handle_hash.hpp"
#include "preload/entry.hpp"
#include "rma/window_state.hpp"

/// The program's windows, by handle. An attribute would take as long to read as a put takes.
namespace allfold::preload {

struct KnownWindow {
  std::unique_ptr<mpi::rma::WindowState> state;
  std::span<const MPI_Aint> misplacements;
  /// As the program asked for them. `MPI_Win_get_attr` hands out their addresses.
  int flavor = 0;
  MPI_Aint size = 0;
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

/// It allocates nothing: `spare` serves if no slot is free.
void remember_window(MPI_Win win, KnownWindow* window, std::unique_ptr<WindowSlot> spare);
void forget_window(MPI_Win win);

/// Frees the window in the MPI, and forgets it. If that throws, the window lives on.
void free_window(MPI_Win win, KnownWindow* window);

/// Whether any window was left to the MPI at its set-up. There may be no memory to note which.
inline constinit std::atomic<bool> has_left_a_window{false};

inline bool windows_are_switched_off() {
  return standing_of(Function::accumulate) != mpi::Reason::served;
}

/// What `MPI_Win_get_attr` must give, for the keys on which the MPI may believe otherwise.
std::optional<void*> true_attribute(MPI_Win win, int key);

/// Whether the MPI may take `win` for a shared window, though the program did not ask for one.
bool may_be_secretly_shared(MPI_Win win);

inline void require_output(const void* pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, "the argument {} is null", name);
}

}  // namespace allfold::preload
