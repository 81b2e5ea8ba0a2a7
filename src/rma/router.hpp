#pragma once

#include <mutex>

#include "rma/epoch_batches.hpp"
#include "rma/epochs.hpp"
#include "rma/guard.hpp"
#include "rma/inbox_writer.hpp"
#include "rma/native_accumulate.hpp"

namespace allfold::mpi::rma {

/// Takes each call to its target. Our guard and the MPI's atomics do not exclude each other, so who
/// does the work depends only on the window, the basic type and the kind of epoch.
class Router {
 public:
  Router(const Peers& peers, Epochs& epochs, Owner owner)
      : peers_{peers}, epochs_{epochs}, owner_{owner}, remote_{peers}, inboxes_{peers, remote_} {
    unflushed_.reserve(peers.size());
  }

  /// Any route but `served` is the MPI's. Then the caller makes the call, unless `is_done`.
  struct Outcome {
    Reason route;
    bool is_done;
  };
  Outcome perform(const AccumulateCall& access);

  /// Completes, at every target, what was served under a lock.
  void flush() {
    if (has_unflushed_.load(std::memory_order_relaxed)) deliver_unflushed();
  }

  /// No call may be in progress while this is used.
  InboxWriter& inboxes() { return inboxes_; }
  EpochBatches& batches() { return batches_; }
  /// For before an active epoch closes.
  void flush_shadow();
  /// For before the MPI's complete.
  void put_batches();
  /// For when the MPI has closed an active epoch.
  void finish_forwarded() { forwarder_.finish(); }

 private:
  [[nodiscard]] Reason route_of(Element element, Mode mode, int target) const;
  std::optional<Reason> try_plain_array(const AccumulateCall& access, Mode mode);
  Outcome perform_checked(const AccumulateCall& access, Mode mode);
  void serve_on_node(const Update& update, Mode mode, bool is_awaited,
                     std::unique_ptr<HostCopy> origin);
  /// Gives false, with nothing done, if the target is in GPU memory.
  bool serve_across_nodes(const Update& update, Mode mode);
  void forward(const AccumulateCall& access, const Update& update, Mode mode);
  void deliver_unflushed();
  void require_reachable(Element element) const;
  void apply(const Update& update, const UpdatePiece& piece);
  /// Across nodes: calls `work` under the target's guard, once the target has opened the epoch.
  void when_open(int target, Mode mode, FunctionRef<void(const Guard&)> work);
  void confirm(const Update& update, Mode mode);
  void await_opening(int target, Mode mode);
  [[nodiscard]] std::uint64_t openings_needed(int target, Mode mode) const;
  [[nodiscard]] Counter& openings(int target, Mode mode) const;

  const Peers& peers_;
  Epochs& epochs_;
  Owner owner_;
  std::mutex mutex_;  // For all below.
  RemoteCombiner remote_;
  InboxWriter inboxes_;
  EpochBatches batches_{peers_, remote_};
  NativeAccumulate forwarder_;
  std::vector<int> unflushed_;
  std::atomic<bool> has_unflushed_ = false;
  bool has_used_shadow_ = false;
};

}  // namespace allfold::mpi::rma
