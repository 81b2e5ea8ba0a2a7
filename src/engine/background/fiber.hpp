#pragma once

#include <array>
#include <cstddef>
#include <functional>

namespace allfold::engine {

/// A function with a stack of its own, which can stop in the middle and go on later, in any thread.
/// So one piece of code runs a call whether it may block or not.
class Fiber {
 public:
  /// `body` never returns or throws. When the fiber is destroyed, its frames must own nothing.
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Runs the body until it calls `suspend`.
  void resume();
  /// Never from a handler or a destructor: the exception at hand belongs to the thread.
  void suspend();

 private:
  /// Where one of the two stacks has stopped.
  struct Place {
    std::array<void*, 5> registers{};
    // For the sanitizers.
    const void* stack = nullptr;
    std::size_t stack_size = 0;
    void* identity = nullptr;
  };

  static void enter(unsigned high, unsigned low);
  void switch_stacks(Place& from, Place& to);
  void go_to(Place& place);

  std::function<void()> body_;
  void* mapping_;
  bool has_started_ = false;
  Place inside_;
  Place outside_;
};

}  // namespace allfold::engine
