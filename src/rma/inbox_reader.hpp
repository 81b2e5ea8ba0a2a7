#pragma once

#include <mutex>
#include <thread>
#include <vector>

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

/// A thread that sleeps until an origin wakes it to empty one of this rank's inboxes. From outside,
/// each member of a pair costs the kernel a look at the page tables, which is a hundred times
/// slower. Origins do without one that cannot be had.
class InboxReader {
 public:
  static constexpr int most_per_process = 16;

  InboxReader() = default;
  InboxReader(const InboxReader&) = delete;
  InboxReader& operator=(const InboxReader&) = delete;
  ~InboxReader();

  /// For a window with inboxes whose peers are connected.
  void watch(const Peers& peers) noexcept;
  void forget(const Peers& peers);
  static void wake(const Peers& peers, int rank);

 private:
  void work();

  std::mutex mutex_;
  std::vector<const Peers*> windows_;
  std::atomic<std::uint32_t>* bell_ = nullptr;
  engine::Quota::Ticket ticket_;
  std::atomic<bool> is_dismissed_ = false;
  std::thread thread_;
};

}  // namespace allfold::mpi::rma
