#pragma once

#include <chrono>
#include <cstdint>
#include <exception>

/// Process groups: the engine's collectives, and sends and receives, for jobs without MPI.
namespace allfold::group {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Whether the program wants the calling thread to stop waiting.
using InterruptCheck = bool (*)();

struct Interrupted : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "it was interrupted"; }
};

/// One long wait for another rank. It spins for a while, and then leaves the core to the program's
/// own threads, in sleeps that add at most a sixteenth to the wait.
class Patience {
 public:
  Patience(Clock::duration spin, InterruptCheck is_interrupted)
      : spin_{spin}, is_interrupted_{is_interrupted} {}

  /// Comes between two looks, with a number that changes while messages move. Gives how long the
  /// wait has lasted. Throws `Interrupted`.
  Clock::duration rest(std::uint64_t moves);

 private:
  Clock::duration spin_;
  InterruptCheck is_interrupted_;
  std::uint64_t moves_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_activity_ = start_;
  Clock::time_point last_check_ = start_;
};

inline constexpr std::chrono::milliseconds between_interrupt_checks{20};
/// The program's thread has nothing else to do, but a background thread takes a core from it.
inline constexpr std::chrono::microseconds foreground_spin{2000};
inline constexpr std::chrono::microseconds background_spin{200};

}  // namespace allfold::group
