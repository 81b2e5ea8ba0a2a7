#pragma once

#include <sched.h>

namespace allfold::node {

/// A pause is a good part of the latency between two near cores.
inline constexpr int spins_before_pausing = 200;
inline constexpr int spins_before_yielding = 400;
inline constexpr int yields_per_look = 8;

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Waits for another process of this node, which may need this core, or the program's own messages
/// to advance, which `poke` lets them.
template <class Condition, class Poke>
void keep_waiting(const Condition& holds, const Poke& poke) {
  for (int spin = 0; spin < spins_before_yielding; ++spin) {
    if (holds()) return;
    if (spin >= spins_before_pausing) relax();
  }
  while (!holds()) {
    poke();
    sched_yield();
  }
}

}  // namespace allfold::node
