#pragma once

#include <atomic>
#include <exception>

#include "engine/network/cursor.hpp"
#include "engine/payloads.hpp"
#include "engine/team.hpp"
#include "memory/device/stream_memory.hpp"
#include "node/short_fold.hpp"

namespace allfold::engine {

/// A call on its route. It can be run any number of times, and in between its buffers may move.
class Task {
 public:
  /// `team` may be null if the path is local. All arguments must outlive the task.
  Task(Team* team, Call& call, const Terms& terms, const Signature& signature, const Route& route);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task();

  /// Takes the call to its end, on the caller's stack.
  [[gnu::always_inline]] void run() {
    if (route_.path == Path::local) return copy_locally();
    team_->backlog().finish();
    needs_preface_ ? run_with_preface() : follow_path();
  }

  /// Lets the call go as far as it can without waiting. It comes after the team's earlier ones.
  void start();
  /// Goes on with a started call, and gives whether it has ended. Throws its error, once.
  bool progress() {
    if (!has_ended_.load(std::memory_order_acquire)) team_->backlog().advance();
    if (!has_ended_.load(std::memory_order_acquire)) return false;
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return true;
  }

  /// The heart of both, for a call whose turn it is and that needs no preface.
  [[gnu::always_inline]] void follow_path() {
    team_->begin_call(stamp_);
    if (!short_fold_) return follow_path_with_payloads();
    node::Channel& channel = *team_->channel();
    short_fold_->send = call_->send.layout->first_byte(call_->send.base);
    short_fold_->receive = call_->receive.layout->first_byte(call_->receive.base);
    channel.run(call_->stamp, [&] {
      call_->kind == Collective::reduce_scatter ? short_fold_->run_scattered(channel)
                                                : short_fold_->run(channel);
    });
  }

 private:
  friend class Backlog;
  struct Token;

  void follow_path_with_payloads();
  void run_with_preface();
  void try_other_routes();
  void run_in_background() noexcept;
  void copy_locally();
  void prepare_path();

  Team* team_;
  const Terms& terms_;
  const Route& route_;
  std::unique_ptr<Token> token_;
  Call* call_;
  const Signature* signature_;
  Stamp stamp_;
  bool needs_preface_ = false;
  std::optional<node::ShortFold> short_fold_;
  Payloads payloads_;
  std::optional<Cursor> cursor_;
  std::shared_ptr<const schedule::Schedule> schedule_;

  std::vector<memory::Milestone> inputs_ready_;
  Task* next_ = nullptr;  // In the backlog.
  std::atomic<bool> has_ended_{true};
  std::exception_ptr failure_;
};

}  // namespace allfold::engine
