#include "node/relax.hpp"

#include <sched.h>

#include <algorithm>

namespace allfold::node {

bool Yielder::give_way(bool rank_needs_core) {
  using namespace std::chrono_literals;
  constexpr auto lone_yield = 1500ns;
  constexpr auto lost_slice = 500us;
  constexpr std::chrono::nanoseconds when_alone = 20us;
  static constinit thread_local std::chrono::nanoseconds patience = when_alone;

  const auto before = std::chrono::steady_clock::now();
  const bool is_for_a_rank = rank_needs_core || is_crowded.load(std::memory_order_relaxed);
  if (!is_for_a_rank && before - held_since_ < patience) return false;
  sched_yield();
  held_since_ = std::chrono::steady_clock::now();
  const auto absence = held_since_ - before;
  patience = absence <= lone_yield                    ? std::max(patience, when_alone)
             : absence > lost_slice && !is_for_a_rank ? 10ms
                                                      : 0ms;
  return patience == 0ms;
}

}  // namespace allfold::node
