#pragma once

#include <pthread.h>

#include <future>
#include <thread>

#include "memory/allocation.hpp"

namespace allfold::fabric {

/// Shows the other processes of a node whether this one is still there. A thread holds a robust
/// mutex, which the kernel releases however the process ends. Unlike a process id it works across
/// containers, and unlike a file lock no forked child inherits it.
class Presence {
 public:
  /// In shared memory.
  struct alignas(memory::cache_line) Sign {
    pthread_mutex_t held;
  };

  explicit Presence(Sign& sign);
  Presence(const Presence&) = delete;
  Presence& operator=(const Presence&) = delete;
  ~Presence();

  /// For a sign whose `Presence` has been made. It may miss while another process asks the same.
  static bool has_ended(Sign& sign);

 private:
  std::promise<void> farewell_;
  std::thread holder_;
};

}  // namespace allfold::fabric
