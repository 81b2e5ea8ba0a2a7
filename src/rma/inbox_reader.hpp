#pragma once

#include <thread>

#include "engine/quota.hpp"
#include "rma/peers.hpp"

namespace allfold::mpi::rma {

/// Applies what is in this rank's inbox, unless someone else holds its guard. It calls no MPI.
void try_to_receive(const Peers& peers);

/// While it lives, origins wait for this rank to empty its inbox, and do not do that for it.
class Receiving {
 public:
  explicit Receiving(const Peers& peers) : receivers_{peers.control(peers.rank()).receivers} {
    ++receivers_;
  }
  Receiving(const Receiving&) = delete;
  Receiving& operator=(const Receiving&) = delete;
  ~Receiving() { --receivers_; }

 private:
  std::atomic<int>& receivers_;
};

/// A thread that sleeps until an origin wakes it to empty this rank's inbox. From outside, each
/// member of a pair costs the kernel a look at the page tables, which is a hundred times slower.
/// Origins do without one that cannot be had.
class InboxReader {
 public:
  static constexpr int most_per_process = 16;

  explicit InboxReader(const Peers& peers) : peers_{peers} {}
  InboxReader(const InboxReader&) = delete;
  InboxReader& operator=(const InboxReader&) = delete;
  ~InboxReader();

  /// For when the peers are connected.
  void start();
  static void wake(Control& control);

 private:
  void work() const;

  const Peers& peers_;
  engine::Quota::Ticket ticket_;
  std::atomic<bool> is_dismissed_ = false;
  std::thread thread_;
};

}  // namespace allfold::mpi::rma
