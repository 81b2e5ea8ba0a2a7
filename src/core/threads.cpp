#include "core/threads.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/process.hpp"

namespace allfold {
namespace {

/// What `#pragma omp parallel` compiles to.
using ParallelRegion = void (*)(void (*body)(void*), void* data, unsigned threads, unsigned flags);

// The runtime is loaded at first use, and is the program's own if it has one. Linked in, it would
// obey OMP_PROC_BIND in `allfold run` and in every preloaded shell, and pin their children to one
// core.
ParallelRegion find_parallel_region() {
  void* runtime = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_LOCAL);
  return runtime == nullptr ? nullptr
                            : reinterpret_cast<ParallelRegion>(dlsym(runtime, "GOMP_parallel"));
}

struct TaskQueue {
  int tasks;
  FunctionRef<void(int)> work;
  std::atomic<int> next = 0;

  static void drain(void* queue) noexcept {
    auto& self = *static_cast<TaskQueue*>(queue);
    for (int task = self.next++; task < self.tasks; task = self.next++) self.work(task);
  }
};

/// Leads a team for the thread that has come through a `fork`. The OpenMP runtime keeps a pool for
/// each leader, and would wait for ever for the members of that thread's, which stayed behind.
class Deputy {
 public:
  /// Only that one thread calls this. A deputy lives as long as its process.
  static Deputy& of_this_process(ParallelRegion parallel) {
    static Deputy* deputy = nullptr;
    if (deputy == nullptr || deputy->process_ != ::getpid()) deputy = new Deputy{parallel};
    return *deputy;
  }

  /// Drains the queue together with the deputy's team.
  void run(TaskQueue& queue) {
    if (queue_ != nullptr) return TaskQueue::drain(&queue);  // Nested, as OpenMP would run it.
    queue_ = &queue;
    announce(State::offered);
    TaskQueue::drain(&queue);
    State state = State::offered;
    if (!state_.compare_exchange_strong(state, State::idle)) state_.wait(State::working);
    queue_ = nullptr;
  }

 private:
  enum class State : int { idle, offered, working };  // NOLINT(performance-enum-size): a futex.

  explicit Deputy(ParallelRegion parallel) { std::thread{&Deputy::serve, this, parallel}.detach(); }

  void announce(State state) {
    state_ = state;
    state_.notify_all();
  }

  [[noreturn]] void serve(ParallelRegion parallel) {
    while (true) {
      state_.wait(State::idle);
      State state = State::offered;
      if (!state_.compare_exchange_strong(state, State::working)) continue;
      parallel(TaskQueue::drain, queue_, queue_->tasks - 1, 0);
      announce(State::idle);
    }
  }

  pid_t process_ = ::getpid();
  TaskQueue* queue_ = nullptr;
  std::atomic<State> state_ = State::idle;
};

void run_team(ParallelRegion parallel, TaskQueue& queue) {
  if (may_be_forked() && ::gettid() == ::getpid()) {
    Deputy::of_this_process(parallel).run(queue);
  } else {
    parallel(TaskQueue::drain, &queue, queue.tasks, 0);
  }
}

}  // namespace

void check_threads(int threads) {
  if (threads < 1)
    fail(ErrorCode::invalid_argument, "threads is {}, but must be 1 or more", threads);
}

void run_on_threads(int tasks, FunctionRef<void(int)> work) {
  TaskQueue queue{tasks, work};
  if (tasks > 1) {
    static const ParallelRegion parallel = find_parallel_region();
    if (parallel != nullptr) return run_team(parallel, queue);
  }
  std::vector<std::jthread> others;
  for (int task = 1; task < tasks; ++task) others.emplace_back(TaskQueue::drain, &queue);
  TaskQueue::drain(&queue);
}

void share_out(std::size_t tasks, int threads, FunctionRef<void(std::size_t, int)> work) {
  std::atomic<std::size_t> next = 0;
  run_on_threads(std::cmp_less(tasks, threads) ? static_cast<int>(tasks) : threads,
                 [&](int thread) {
                   for (std::size_t task = next++; task < tasks; task = next++) work(task, thread);
                 });
}

}  // namespace allfold
