#pragma once

#include <atomic>
#include <chrono>

namespace allfold::node {

/// A pause is a good part of the latency between two near cores.
inline constexpr int spins_before_pausing = 200;
inline constexpr int spins_before_yielding = 400;
inline constexpr int pokes_per_look = 32;

/// Set once some team or window has found more ranks than cores where this process may run.
inline constinit std::atomic<bool> is_crowded{false};

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Offers the core to others during one long wait. A rank soon gives it back, but a thread that
/// computes keeps it for a whole time slice. Once that has happened, the core is offered only to a
/// rank, or after as long as it would cost. Where nobody takes it, offers are rare, as each delays
/// the messages that the waiting rank keeps moving.
class Yielder {
 public:
  /// Gives whether something else has run.
  bool give_way(bool rank_needs_core = false);

 private:
  std::chrono::steady_clock::time_point held_since_ = std::chrono::steady_clock::now();
};

/// Waits for another process of this node, which may need this core, or the program's own messages
/// to advance, which `poke` lets them.
template <class Condition, class Poke>
void keep_waiting(const Condition& holds, const Poke& poke) {
  for (int spin = 0; spin < spins_before_yielding; ++spin) {
    if (holds()) return;
    if (spin >= spins_before_pausing) relax();
  }
  for (Yielder yielder; !holds(); yielder.give_way()) poke();
}

}  // namespace allfold::node
