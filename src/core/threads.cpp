#include "core/threads.hpp"

#include <dlfcn.h>

#include <atomic>
#include <utility>

#include "core/error.hpp"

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

}  // namespace

void check_threads(int threads) {
  if (threads < 1)
    fail(ErrorCode::invalid_argument, "threads is {}, but must be 1 or more", threads);
}

void run_on_threads(int tasks, FunctionRef<void(int)> work) {
  TaskQueue queue{tasks, work};
  if (tasks > 1) {
    static const ParallelRegion parallel = find_parallel_region();
    if (parallel != nullptr) return parallel(TaskQueue::drain, &queue, tasks, 0);
  }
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
