#include "engine/background/backlog.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <system_error>

#include "core/quiet_thread.hpp"
#include "engine/task.hpp"
#include "node/relax.hpp"

namespace allfold::engine {
namespace {

using namespace std::chrono_literals;

/// A peer that is only a little late is left alone. One that is rung in vain waits for a third
/// rank, so each ring comes after as long again as the wait has lasted.
constexpr auto first_ring = 10us;
constexpr auto longest_between_rings = 1ms;
/// How long a helper that was rung waits for the peer's next step.
constexpr auto helper_patience = 50us;
/// An advance that takes longer has done some work.
constexpr auto idle_advance = 3us;
constexpr auto tick = 100us;
/// Calls often come in runs, and waking the helper for each would cost more than a short one takes.
constexpr int idle_ticks_before_sleep = 100;

// The bell is in memory that other processes share, where `std::atomic::wait` does not work.
void ring(node::Notice& notice) {
  ++notice.bell;
  syscall(SYS_futex, &notice.bell, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

void sleep_until_rung(node::Notice& notice, std::uint32_t heard, bool for_one_tick) {
  const timespec limit{0, std::chrono::nanoseconds{tick}.count()};
  syscall(SYS_futex, &notice.bell, FUTEX_WAIT, heard, for_one_tick ? &limit : nullptr, nullptr, 0);
}

}  // namespace

Backlog::~Backlog() {
  if (!helper_.joinable()) return;
  is_closing_ = true;
  ring(*notice_);
  helper_.join();
}

void Backlog::add(Task& task) {
  if (!helper_.joinable()) start_helper();
  task.has_ended_.store(false, std::memory_order_relaxed);
  task.next_ = nullptr;
  ++notice_->unfinished;
  {
    const std::scoped_lock lock{queue_mutex_};
    (first_ == nullptr ? first_ : last_->next_) = &task;
    last_ = &task;
  }
  advance();
  if (team_.link() != nullptr) {
    has_link_.store(true, std::memory_order_relaxed);
    if (!is_ticking_ && !is_empty()) ring(*notice_);
  }
  if (pacer_.is_due()) team_.turn_progress();
}

void Backlog::advance() {
  // The thread that drives may have lost this core to the caller.
  if (notice_->is_driven.exchange(1, std::memory_order_acquire) != 0)
    return std::this_thread::yield();
  fiber_->resume();  // NOLINT(bugprone-unchecked-optional-access): `add` has made it.
  notice_->is_driven.store(0, std::memory_order_release);
}

void Backlog::wait_until_empty() {
  node::keep_waiting([&] { return advance(), is_empty(); }, [&] { team_.turn_progress(); });
}

Task* Backlog::take_next() {
  const std::scoped_lock lock{queue_mutex_};
  return first_ != nullptr ? std::exchange(first_, first_->next_) : nullptr;
}

void Backlog::run_tasks() {
  for (;;) {
    Task* task = is_empty() ? nullptr : take_next();
    if (task == nullptr) {
      fiber_->suspend();  // NOLINT(bugprone-unchecked-optional-access): this runs on it.
      continue;
    }
    team_.set_polled(true);
    task->run_in_background();
    team_.set_polled(false);
    // From here on a blocking call may use the team, and then the owner may destroy the task.
    --notice_->unfinished;
    task->has_ended_.store(true, std::memory_order_release);
  }
}

void Backlog::hand_back(int peer, std::size_t attempt) {
  if (attempt == 2) {
    waiting_since_ = Clock::now();
    next_ring_ = waiting_since_ + first_ring;
  } else if (const auto now = attempt > 2 ? Clock::now() : Clock::time_point{}; now > next_ring_) {
    next_ring_ = now + std::min<Clock::duration>(now - waiting_since_, longest_between_rings);
    team_.require_same_call();
    if (peer >= 0) {
      node::Notice& theirs = team_.channel()->notice_of(peer);
      if (theirs.unfinished != 0 && theirs.is_driven == 0) ring(theirs);
    }
  }
  fiber_->suspend();  // NOLINT(bugprone-unchecked-optional-access): this runs on it.
}

void Backlog::start_helper() {
  if (!fiber_) fiber_.emplace([this] { run_tasks(); });
  std::error_code refusal;
  try {
    helper_ = start_thread_without_signals([this] { help(); });
  } catch (const std::system_error& error) {
    refusal = error.code();
  } catch (const std::bad_alloc&) {
    refusal = std::make_error_code(std::errc::not_enough_memory);
  }
  if (refusal)
    fail(ErrorCode::out_of_memory, "a nonblocking call needs a thread: {}", refusal.message());
}

void Backlog::help() {
  int idle_ticks = idle_ticks_before_sleep;
  for (std::uint32_t heard = 0;;) {
    const std::uint32_t bell = notice_->bell;
    if (is_closing_) return;
    const bool was_rung = std::exchange(heard, bell) != bell;
    if (was_rung || !is_empty()) idle_ticks = 0;
    advance_while_it_pays(was_rung ? helper_patience : 0us);

    // `add` counts its call and then reads `is_ticking_`, so one of the two sees the other.
    const bool has_link = has_link_.load(std::memory_order_relaxed);
    is_ticking_ = has_link && ++idle_ticks < idle_ticks_before_sleep;
    sleep_until_rung(*notice_, heard, is_ticking_ || (has_link && !is_empty()));
  }
}

void Backlog::advance_while_it_pays(Clock::duration patience) {
  Clock::time_point now = Clock::now();
  for (Clock::time_point worked = now; !is_empty() && now - worked <= patience;) {
    advance();
    const Clock::time_point before = std::exchange(now, Clock::now());
    if (now - before > idle_advance && patience != 0us) worked = now;
  }
}

}  // namespace allfold::engine
