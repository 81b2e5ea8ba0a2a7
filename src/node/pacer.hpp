#pragma once

#include <algorithm>
#include <chrono>

#include "node/relax.hpp"

namespace allfold::node {

/// Says when a rank that never has to wait must still turn MPI's progress engine: at every call if
/// calls are rare, and at every few if they come so fast that this would slow them.
class Pacer {
 public:
  [[gnu::always_inline]] bool is_due() { return --calls_left_ <= 0 && restart(); }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds period{20};
  static constexpr long most_calls = 64;

  [[gnu::noinline]] bool restart() {
    const Clock::time_point now = Clock::now();
    const Clock::duration elapsed = std::max(now - last_, Clock::duration{1});
    calls_ = std::clamp<long>(period * calls_ / elapsed, 1, std::min(2 * calls_, most_calls));
    // Open MPI gives the core away in every turn then, which makes all calls seem rare.
    calls_left_ = is_crowded.load(std::memory_order_relaxed) ? std::max(calls_, 8L) : calls_;
    last_ = now;
    return true;
  }

  long calls_left_ = 0;
  long calls_ = 1;
  Clock::time_point last_;
};

}  // namespace allfold::node
