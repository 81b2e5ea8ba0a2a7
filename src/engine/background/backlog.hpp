#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/background/fiber.hpp"
#include "node/channel.hpp"

namespace allfold::engine {

class Task;
class Team;

/// A team's nonblocking calls that have not ended. They run one after another on a fiber, which
/// whoever tests for one of them resumes.
///
/// The program may never test, so there is a helper thread too. Within a node it sleeps until a
/// peer that waits for this rank rings its bell. A peer on another node cannot ring, so a team that
/// has a link wakes its helper at short intervals. tests/hardening/models/backlog.pml models this.
class Backlog {
 public:
  explicit Backlog(Team& team) : team_{team} {}
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;
  ~Backlog();

  /// Lets the ranks of this node see and ring this one. It comes before the first call.
  void show_on(const node::Channel& channel) { notice_ = &channel.notice_of(channel.rank()); }

  void add(Task& task);
  /// Goes on until a call would have to wait, unless another thread is doing so.
  void advance();
  /// Waits until all calls have ended.
  void finish() {
    if (!is_empty()) [[unlikely]]
      wait_until_empty();
  }
  /// For a call that has looked `attempt` times for something of `peer`, which is a rank of this
  /// node or -1. It returns when the call is next advanced.
  void hand_back(int peer, std::size_t attempt);

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool is_empty() const { return notice_->unfinished.load() == 0; }
  void wait_until_empty();
  [[noreturn]] void run_tasks();
  Task* take_next();
  void start_helper();
  void help();
  void advance_while_it_pays(Clock::duration patience);

  Team& team_;
  node::Notice private_notice_{};
  node::Notice* notice_ = &private_notice_;
  std::mutex queue_mutex_;
  Task* first_ = nullptr;
  Task* last_ = nullptr;
  std::optional<Fiber> fiber_;
  Clock::time_point waiting_since_;
  Clock::time_point next_ring_;
  node::Pacer pacer_;

  std::thread helper_;
  std::atomic<bool> has_link_{false};
  std::atomic<bool> is_ticking_{false};
  std::atomic<bool> is_closing_{false};
};

}  // namespace allfold::engine
