#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>

#include "group/patience.hpp"

namespace allfold::group {

/// The outcome of something that goes on in the background. Any thread may use it.
class Work {
 public:
  Work() = default;
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  virtual ~Work() = default;

  [[nodiscard]] bool has_ended() const { return has_ended_.load(std::memory_order_acquire); }
  /// For work that has ended.
  void throw_failure() const;
  /// The callback comes once, from the thread that ends the work, or at once. It must not wait.
  void when_ended(std::function<void()> callback);

  /// From here on, no buffer of the work is touched.
  void end(std::exception_ptr failure = nullptr);
  void sleep_until_ended(Clock::duration limit);

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  std::atomic<bool> has_ended_{false};
  std::exception_ptr failure_;
  std::function<void()> callback_;
};

}  // namespace allfold::group
