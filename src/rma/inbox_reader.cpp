#include "rma/inbox_reader.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <mutex>

#include "core/quiet_thread.hpp"
#include "rma/commons.hpp"
#include "rma/update_record.hpp"

namespace allfold::mpi::rma {
namespace {

constinit engine::Quota inbox_readers{InboxReader::most_per_process};

/// Longer than an origin takes to write the next record.
constexpr std::chrono::microseconds lingering{20};

/// `std::atomic::wait` does not work between processes.
void futex(std::atomic<std::uint32_t>& word, int operation, std::uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

void ring(std::atomic<std::uint32_t>& bell) {
  ++bell;
  futex(bell, FUTEX_WAKE, 1);
}

void receive_while_records_come(const Peers& peers) {
  using Clock = std::chrono::steady_clock;
  const node::Inbox& inbox = peers.inbox_area(peers.rank()).inbox;
  const Receiving receiving{peers};
  for (auto last_record = Clock::now(); Clock::now() - last_record < lingering;) {
    const std::uint64_t before = inbox.read();
    try_to_receive(peers);
    if (inbox.read() != before) last_record = Clock::now();
  }
}

}  // namespace

void try_to_receive(const Peers& peers) {
  if (!peers.have_inboxes()) return;
  node::Inbox& inbox = peers.inbox_area(peers.rank()).inbox;
  node::SharedLock& guard = peers.control(peers.rank()).guard;
  if (inbox.is_empty() || !guard.try_lock()) return;
  const std::lock_guard held{guard, std::adopt_lock};
  const auto apply = [&](const std::byte* record) {
    reinterpret_cast<const UpdateRecord*>(record)->apply_here(peers);
  };
  for (const std::uint64_t end = inbox.written(); inbox.read() < end;) inbox.pop(apply);
}

void InboxReader::watch(const Peers& peers) noexcept {
  const std::scoped_lock lock{mutex_};
  if (!ticket_) ticket_ = inbox_readers.take();
  if (!ticket_) return;
  try {
    windows_.push_back(&peers);
    if (!thread_.joinable()) {
      bell_ = &peers.commons().bell_of(peers.rank());
      thread_ = start_thread_without_signals([this] { work(); });
    }
    peers.control(peers.rank()).has_reader = true;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): origins do without.
  }
}

void InboxReader::forget(const Peers& peers) {
  const std::scoped_lock lock{mutex_};
  std::erase(windows_, &peers);
}

InboxReader::~InboxReader() {
  if (!thread_.joinable()) return;
  is_dismissed_ = true;
  ring(*bell_);
  thread_.join();
}

void InboxReader::wake(const Peers& peers, int rank) {
  peers.control(rank).has_rung = true;
  ring(peers.commons().bell_of(rank));
}

void InboxReader::work() {
  for (std::uint32_t rings = 0;;) {
    while (*bell_ == rings) futex(*bell_, FUTEX_WAIT, rings);
    rings = *bell_;
    if (is_dismissed_) return;
    const std::scoped_lock lock{mutex_};
    for (const Peers* peers : windows_) {
      if (peers->control(peers->rank()).has_rung.exchange(false))
        receive_while_records_come(*peers);
    }
  }
}

}  // namespace allfold::mpi::rma
