// `swapcontext` makes a system call each time, and takes longer than a short collective. So a
// context only starts the stack, and the compiler's own jumps switch it.
#include "engine/background/fiber.hpp"

#include <sys/mman.h>
#include <ucontext.h>

#include <cstdint>
#include <cstdlib>

#include "core/error.hpp"

#ifdef __has_feature
#define ALLFOLD_CLANG_HAS(feature) __has_feature(feature)
#else
#define ALLFOLD_CLANG_HAS(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || ALLFOLD_CLANG_HAS(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define ALLFOLD_FOR_ASAN(call) call
#else
#define ALLFOLD_FOR_ASAN(call)
#endif
#if defined(__SANITIZE_THREAD__) || ALLFOLD_CLANG_HAS(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define ALLFOLD_FOR_TSAN(call) call
#else
#define ALLFOLD_FOR_TSAN(call)
#endif
#ifdef __clang__
#define ALLFOLD_SWITCHES __attribute__((noinline, disable_sanitizer_instrumentation))
#else
#define ALLFOLD_SWITCHES __attribute__((noinline, no_sanitize("address", "thread")))
#endif

namespace allfold::engine {
namespace {

/// As much as a thread has. Only the pages that are touched take memory.
constexpr std::size_t fiber_stack_size = 8 << 20;
constexpr std::size_t guard_size = 64 << 10;

}  // namespace

Fiber::Fiber(std::function<void()> body)
    : body_{std::move(body)},
      mapping_{mmap(nullptr, fiber_stack_size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)} {
  if (mapping_ == MAP_FAILED)
    fail(ErrorCode::out_of_memory, "there is no memory for a nonblocking call's stack");
  mprotect(mapping_, guard_size, PROT_NONE);
  inside_.stack = mapping_;
  inside_.stack_size = fiber_stack_size;
  ALLFOLD_FOR_TSAN(inside_.identity = __tsan_create_fiber(0));
}

Fiber::~Fiber() {
  ALLFOLD_FOR_TSAN(__tsan_destroy_fiber(inside_.identity));
  ALLFOLD_FOR_ASAN(__asan_unpoison_memory_region(mapping_, fiber_stack_size));
  munmap(mapping_, fiber_stack_size);
}

void Fiber::resume() {
  ALLFOLD_FOR_TSAN(outside_.identity = __tsan_get_current_fiber());
  switch_stacks(outside_, inside_);
}

void Fiber::suspend() { switch_stacks(inside_, outside_); }

ALLFOLD_SWITCHES void Fiber::switch_stacks(Place& from, Place& to) {
  void** registers = from.registers.data();
  ALLFOLD_FOR_ASAN(__sanitizer_start_switch_fiber(&from.identity, to.stack, to.stack_size));
  if (__builtin_setjmp(registers) == 0) go_to(to);
  ALLFOLD_FOR_ASAN(__sanitizer_finish_switch_fiber(from.identity, &to.stack, &to.stack_size));
}

ALLFOLD_SWITCHES void Fiber::go_to(Place& place) {
  void** registers = place.registers.data();
  if (has_started_) {
    ALLFOLD_FOR_TSAN(__tsan_switch_to_fiber(place.identity, 0));
    __builtin_longjmp(registers, 1);
  }
  has_started_ = true;
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {.ss_sp = mapping_, .ss_size = fiber_stack_size};
  start.uc_link = nullptr;
  const auto self = reinterpret_cast<std::uintptr_t>(this);
  makecontext(&start, reinterpret_cast<void (*)()>(enter), 2, static_cast<unsigned>(self >> 32),
              static_cast<unsigned>(self));
  ALLFOLD_FOR_TSAN(__tsan_switch_to_fiber(place.identity, 0));
  setcontext(&start);
  std::abort();
}

// A context's arguments are `int`s.
void Fiber::enter(unsigned high, unsigned low) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  Fiber& self = *reinterpret_cast<Fiber*>(std::uintptr_t{high} << 32 | low);
  ALLFOLD_FOR_ASAN(
      __sanitizer_finish_switch_fiber(nullptr, &self.outside_.stack, &self.outside_.stack_size));
  self.body_();
}

}  // namespace allfold::engine
