#include "node/store_choice.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

namespace allfold::node {

// A trial is a cached write, and then a streaming one of about its size. The reverse would prove
// nothing: cached stores turn slow only once the reader has taken lines that they wrote. So
// streaming simply ends after a while, and has to win again.
void StoreChoice::time(std::size_t size, FunctionRef<void(Stores)> write_with) {
  constexpr int shortest_interval = 8;
  constexpr int longest_interval = 128;
  constexpr int streaming_writes = 1024;
  constexpr int losses_before_streaming = 2;
  if (std::exchange(current_, Stores::cached) == Stores::streaming) {
    until_trial_ = interval_ = shortest_interval;
    return write_with(Stores::cached);
  }
  const bool is_second = size <= 2 * timed_size_ && timed_size_ <= 2 * size;
  const auto before = std::chrono::steady_clock::now();
  write_with(is_second ? Stores::streaming : Stores::cached);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const auto elapsed = std::chrono::steady_clock::now() - before;
  until_trial_ = 0;
  if (!is_second) {
    timed_size_ = size;
    timed_ = elapsed;
    return;
  }
  // Streamed data costs its reader more too, hence the margin.
  if (2 * elapsed * std::exchange(timed_size_, 0) >= timed_ * size) {
    losses_ = 0;
    until_trial_ = interval_ = std::min(interval_ + shortest_interval, longest_interval);
  } else if (++losses_ == losses_before_streaming) {
    losses_ = 0;
    current_ = Stores::streaming;
    until_trial_ = streaming_writes;
  }
}

}  // namespace allfold::node
