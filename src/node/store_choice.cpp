#include "node/store_choice.hpp"

#include <atomic>
#include <utility>

namespace allfold::node {

// A trial is two writes of about one size, the first with the current stores.
void StoreChoice::time(std::size_t size, FunctionRef<void(Stores)> write_with) {
  constexpr int writes_between_trials = 62;
  constexpr int losses_before_changing = 2;
  const bool is_second = size <= 2 * timed_size_ && timed_size_ <= 2 * size;
  const Stores other = current_ == Stores::cached ? Stores::streaming : Stores::cached;
  const auto before = std::chrono::steady_clock::now();
  write_with(is_second ? other : current_);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const auto elapsed = std::chrono::steady_clock::now() - before;
  until_trial_ = 0;
  if (!is_second) {
    timed_size_ = size;
    timed_ = elapsed;
    return;
  }
  auto own_cost = timed_ * size;
  auto other_cost = elapsed * std::exchange(timed_size_, 0);
  // Streamed data costs its reader more too.
  auto& streaming_cost = current_ == Stores::streaming ? own_cost : other_cost;
  streaming_cost += streaming_cost / 2;
  losses_ = other_cost < own_cost ? losses_ + 1 : 0;
  if (losses_ == losses_before_changing) {
    current_ = other;
    losses_ = 0;
  }
  if (losses_ == 0) until_trial_ = writes_between_trials;
}

}  // namespace allfold::node
