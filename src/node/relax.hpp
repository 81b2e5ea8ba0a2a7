#pragma once

namespace allfold::node {

/// A pause is a good part of the latency between two near cores.
inline constexpr int spins_before_pausing = 200;
inline constexpr int spins_before_yielding = 400;
inline constexpr int yields_per_poke = 8;

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace allfold::node
