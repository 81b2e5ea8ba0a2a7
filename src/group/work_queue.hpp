#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <thread>

#include "core/function_ref.hpp"
#include "group/work.hpp"

namespace allfold::group {

/// Gives a group's collectives their turns, in the order of their start. A thread of its own runs
/// those that nobody waits for. A thread that waits runs them itself, which spares two wake-ups.
class WorkQueue {
 public:
  /// Each step may make further calls, which then run at once.
  using Step = std::function<void()>;

  explicit WorkQueue(InterruptCheck is_interrupted) : is_interrupted_{is_interrupted} {}
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;
  ~WorkQueue() { stop(); }

  /// Runs the step on this thread, after all earlier ones.
  void run(FunctionRef<void()> step);
  std::shared_ptr<Work> start(Step step);
  /// Gives whether the work has ended within the limit.
  bool wait(Work& work, std::optional<Seconds> limit);

  /// How many steps have been given, apart from those within a step.
  [[nodiscard]] std::uint64_t steps() const { return steps_; }
  [[nodiscard]] bool is_idle();
  [[nodiscard]] bool is_run_by_this_thread();
  /// Whether the step that is running does so on the queue's own thread.
  [[nodiscard]] bool runs_in_background() const { return runs_in_background_; }
  /// Lets the steps that are left run, and ends the thread. Later ones run as they start.
  void stop();

 private:
  struct Entry {
    Step step;
    std::shared_ptr<Work> work;
  };
  class Turn;
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] bool is_free() const { return runner_ == std::thread::id{}; }
  void run_first(Lock& lock, bool in_background);
  void require_no_interrupt(Lock& lock) const;
  void serve();

  InterruptCheck is_interrupted_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable turn_is_free_;
  std::deque<Entry> entries_;
  std::atomic<std::uint64_t> steps_{0};
  std::thread::id runner_;
  bool runs_in_background_ = false;
  bool is_stopped_ = false;
  std::thread thread_;
};

}  // namespace allfold::group
