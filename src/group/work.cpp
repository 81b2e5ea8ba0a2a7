#include "group/work.hpp"

#include <utility>

namespace allfold::group {

void Work::throw_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

void Work::when_ended(std::function<void()> callback) {
  {
    const std::scoped_lock lock{mutex_};
    if (!has_ended()) return void(callback_ = std::move(callback));
  }
  callback();
}

void Work::end(std::exception_ptr failure) {
  std::function<void()> callback;
  {
    const std::scoped_lock lock{mutex_};
    failure_ = std::move(failure);
    has_ended_.store(true, std::memory_order_release);
    callback = std::exchange(callback_, nullptr);
  }
  ended_.notify_all();
  if (callback) callback();
}

void Work::sleep_until_ended(Clock::duration limit) {
  std::unique_lock lock{mutex_};
  ended_.wait_for(lock, limit, [&] { return has_ended(); });
}

}  // namespace allfold::group
