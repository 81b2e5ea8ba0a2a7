#pragma once

#include <deque>
#include <memory>

#include "mpi/rma/host_copy.hpp"
#include "mpi/rma/remote.hpp"

namespace allfold::mpi::rma {

/// Sends updates to the inboxes of targets on this node, and applies those in this rank's own.
/// Whoever holds a target's guard may empty its inbox, so no origin has to wait for a target.
/// One thread at a time may send.
class Mailroom {
 public:
  static constexpr std::size_t most_deferred = 1 << 16;

  Mailroom(const Peers& peers, RemoteCombiner& remote)
      : peers_{peers}, remote_{remote}, waiting_(peers.have_inboxes() ? peers.size() : 0) {}

  /// What does not fit now is deferred. `origin` is the update's, if that is a copy.
  void send(const Update& update, std::unique_ptr<HostCopy> origin);

  /// Whether something was sent since the last `forget_sent`.
  [[nodiscard]] bool has_sent() const { return has_sent_; }
  void forget_sent() { has_sent_ = false; }
  [[nodiscard]] bool has_deferred() const { return !deferred_.empty(); }

  enum class Targets : bool { may_stay_away, will_come };
  /// Puts all that was deferred in its inbox.
  void send_deferred(Targets targets);

  /// Sees all of this rank's updates to `rank` applied.
  void deliver(int rank);

  /// Applies what is in this rank's inbox now. Any thread may call it.
  void receive() const;

 private:
  struct Deferred {
    Update update;
    Count done;
    Layout target_layout;
    Layout origin_layout;
    std::unique_ptr<HostCopy> origin;
  };

  /// Gives how far it got.
  Count push(const Update& update, Count from);
  void apply_one_for(int rank);

  const Peers& peers_;
  RemoteCombiner& remote_;
  std::deque<Deferred> deferred_;
  std::vector<std::size_t> waiting_;  // How many of those each rank has.
  std::vector<Strip> strips_;
  bool has_sent_ = false;
};

/// While it lives, origins wait for this rank to empty its inbox, and do not do that for it.
class Receiving {
 public:
  explicit Receiving(const Peers& peers) : flag_{peers.control(peers.rank()).empties_inbox} {
    flag_.store(true, std::memory_order_relaxed);
  }
  Receiving(const Receiving&) = delete;
  Receiving& operator=(const Receiving&) = delete;
  ~Receiving() { flag_.store(false, std::memory_order_relaxed); }

 private:
  std::atomic<bool>& flag_;
};

}  // namespace allfold::mpi::rma
