#include "rma/node_epochs.hpp"

#include "mpi/progress.hpp"

namespace allfold::mpi::rma {
namespace {

/// What a rank brings to a fence. The fence's number stands above these bits.
enum Arrival : std::uint8_t { wants_mpi = 1, has_sent = 2, has_more = 4, arrival_bits = 3 };

}  // namespace

void NodeEpochs::fence(bool needs_mpi, FunctionRef<void()> mpi_fence) {
  const std::uint64_t number = ++fences_;
  std::uint64_t all = (needs_mpi ? wants_mpi : 0) | (inboxes_.has_sent() ? has_sent : 0) |
                      (inboxes_.has_deferred() ? has_more : 0);
  peers_.control(peers_.rank())
      .arrivals[number % 2]
      .store(number << arrival_bits | all, std::memory_order_release);
  int next = 0;
  const auto all_have_arrived = [&] {
    for (; next < peers_.size(); ++next) {
      const std::uint64_t arrival =
          peers_.control(next).arrivals[number % 2].load(std::memory_order_acquire);
      if (arrival >> arrival_bits != number) return false;
      all |= arrival;
    }
    return true;
  };
  // A rank that knows of the MPI's fence goes there at once, so puts and gets do not wait twice.
  wait_until([&] {
    if ((all & wants_mpi) != 0 || all_have_arrived()) return true;
    try_to_receive(peers_);
    return false;
  });
  if ((all & wants_mpi) != 0) {
    mpi_fence();
    wait_until(all_have_arrived);
  }
  if ((all & has_more) != 0) {
    inboxes_.send_deferred(InboxWriter::Expected::surely);
    barrier();
  }
  if ((all & has_sent) != 0) {
    inboxes_.receive();
    barrier();
    inboxes_.collect_replies(InboxWriter::Expected::surely);
  }
}

void NodeEpochs::barrier() {
  peers_.control(peers_.rank()).barriers.store(++barriers_, std::memory_order_release);
  for (int rank = 0; rank < peers_.size(); ++rank) {
    wait_until([&] {
      if (peers_.control(rank).barriers.load(std::memory_order_acquire) >= barriers_) return true;
      try_to_receive(peers_);
      return false;
    });
  }
}

void NodeEpochs::lock(int target, bool is_exclusive) const {
  Control& control = peers_.control(target);
  const std::uint64_t ticket = control.tickets++;
  wait_until([&] { return (is_exclusive ? control.finished : control.admitted) == ticket; });
  if (!is_exclusive) advance(control.admitted);
}

void NodeEpochs::unlock(int target, bool is_exclusive) const {
  Control& control = peers_.control(target);
  if (is_exclusive) advance(control.admitted);
  ++control.finished;
}

}  // namespace allfold::mpi::rma
