#include "group/patience.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace allfold::group {

Clock::duration Patience::rest(std::uint64_t moves) {
  constexpr Clock::duration longest_sleep = std::chrono::milliseconds{1};
  const Clock::time_point now = Clock::now();
  if (std::exchange(moves_, moves) != moves) last_activity_ = now;
  if (now - last_check_ > between_interrupt_checks) {
    last_check_ = now;
    if (is_interrupted_()) throw Interrupted{};
  }
  if (const Clock::duration quiet = now - last_activity_; quiet > spin_)
    std::this_thread::sleep_for(std::min(quiet / 16, longest_sleep));
  return now - start_;
}

}  // namespace allfold::group
