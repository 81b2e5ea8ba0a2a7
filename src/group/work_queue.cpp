#include "group/work_queue.hpp"

#include <algorithm>

#include "core/quiet_thread.hpp"

namespace allfold::group {

/// The right to run a step. The lock is released meanwhile.
class WorkQueue::Turn {
 public:
  Turn(WorkQueue& queue, Lock& lock, bool in_background) : queue_{queue}, lock_{lock} {
    queue.runner_ = std::this_thread::get_id();
    queue.runs_in_background_ = in_background;
    lock.unlock();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    lock_.lock();
    queue_.runner_ = {};
    queue_.turn_is_free_.notify_all();
    if (!queue_.entries_.empty() || queue_.is_stopped_) queue_.has_work_.notify_one();
  }

 private:
  WorkQueue& queue_;
  Lock& lock_;
};

void WorkQueue::run(FunctionRef<void()> step) {
  Lock lock{mutex_};
  if (runner_ == std::this_thread::get_id()) return lock.unlock(), step();
  ++steps_;
  while (!is_free() || !entries_.empty()) {
    if (is_free()) {
      run_first(lock, false);
    } else if (turn_is_free_.wait_for(lock, between_interrupt_checks) == std::cv_status::timeout) {
      require_no_interrupt(lock);
    }
  }
  const Turn turn{*this, lock, false};
  step();
}

std::shared_ptr<Work> WorkQueue::start(Step step) {
  auto work = std::make_shared<Work>();
  Lock lock{mutex_};
  if (!thread_.joinable() && !is_stopped_)
    thread_ = start_thread_without_signals([this] { serve(); });
  ++steps_;
  entries_.push_back({std::move(step), work});
  const bool is_stopped = is_stopped_;
  lock.unlock();
  is_stopped ? run([] {}) : has_work_.notify_one();
  return work;
}

bool WorkQueue::wait(Work& work, std::optional<Seconds> limit) {
  const Clock::time_point start = Clock::now();
  while (!work.has_ended()) {
    Lock lock{mutex_};
    if (!limit && is_free() && !entries_.empty()) {
      run_first(lock, false);
      continue;
    }
    lock.unlock();
    const Seconds left = limit ? *limit - Seconds{Clock::now() - start} : Seconds::max();
    if (left <= Seconds{}) return false;
    work.sleep_until_ended(std::chrono::duration_cast<Clock::duration>(
        std::min<Seconds>(left, between_interrupt_checks)));
    if (!work.has_ended() && is_interrupted_()) throw Interrupted{};
  }
  return true;
}

bool WorkQueue::is_idle() {
  const Lock lock{mutex_};
  return is_free() && entries_.empty();
}

bool WorkQueue::is_run_by_this_thread() {
  const Lock lock{mutex_};
  return runner_ == std::this_thread::get_id();
}

void WorkQueue::stop() {
  Lock lock{mutex_};
  is_stopped_ = true;
  std::thread thread = std::move(thread_);
  lock.unlock();
  has_work_.notify_one();
  if (thread.joinable()) thread.join();
}

void WorkQueue::run_first(Lock& lock, bool in_background) {
  const Entry entry = std::move(entries_.front());
  entries_.pop_front();
  const Turn turn{*this, lock, in_background};
  try {
    entry.step();
  } catch (const Interrupted&) {
    entry.work->end(std::make_exception_ptr(std::runtime_error{"the call was interrupted"}));
    throw;
  } catch (const std::exception&) {
    return entry.work->end(std::current_exception());
  }
  entry.work->end();
}

void WorkQueue::require_no_interrupt(Lock& lock) const {
  lock.unlock();
  if (is_interrupted_()) throw Interrupted{};
  lock.lock();
}

void WorkQueue::serve() {
  for (Lock lock{mutex_}; !is_stopped_ || !entries_.empty();)
    is_free() && !entries_.empty() ? run_first(lock, true) : has_work_.wait(lock);
}

}  // namespace allfold::group
