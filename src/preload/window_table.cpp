#include "preload/window_table.hpp"

#include <algorithm>
#include <mutex>

namespace allfold::preload {
namespace {

constinit std::mutex window_writers;

}  // namespace

void remember_window(MPI_Win win, KnownWindow* window) {
  const std::scoped_lock lock{window_writers};
  std::atomic<WindowSlot*>& chain = chain_of(win);
  // The handle is still here if its last window ended with a session, or through PMPI.
  WindowSlot* slot = slot_holding(win, chain);
  if (slot == nullptr) slot = slot_holding(MPI_WIN_NULL, chain);
  if (slot == nullptr) {
    slot = new WindowSlot{.next = chain.load(std::memory_order_relaxed)};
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

bool windows_are_switched_off() {
  static const bool are_off = std::ranges::any_of(
      std::array{Function::accumulate, Function::get_accumulate, Function::fetch_and_op,
                 Function::compare_and_swap, Function::raccumulate, Function::rget_accumulate},
      [](Function function) { return start().disables(function); });
  return are_off;
}

}  // namespace allfold::preload
