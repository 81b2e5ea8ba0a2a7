#include "rma/inbox_reader.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <mutex>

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

void InboxReader::start() {
  if (peers_.have_inboxes()) ticket_ = inbox_readers.take();
  if (!ticket_) return;
  // The program's signals are not for this thread.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    thread_ = std::thread{&InboxReader::work, this};
  } catch (const std::exception&) {
    ticket_.reset();
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  peers_.control(peers_.rank()).has_reader = thread_.joinable();
}

InboxReader::~InboxReader() {
  if (!thread_.joinable()) return;
  is_dismissed_ = true;
  wake(peers_.control(peers_.rank()));
  thread_.join();
}

void InboxReader::wake(Control& control) {
  ++control.doorbell;
  futex(control.doorbell, FUTEX_WAKE, 1);
}

void InboxReader::work() const {
  using Clock = std::chrono::steady_clock;
  std::atomic<std::uint32_t>& doorbell = peers_.control(peers_.rank()).doorbell;
  const node::Inbox& inbox = peers_.inbox_area(peers_.rank()).inbox;
  for (std::uint32_t rings = 0;;) {
    while (doorbell == rings) futex(doorbell, FUTEX_WAIT, rings);
    rings = doorbell;
    if (is_dismissed_) return;
    const Receiving receiving{peers_};
    for (auto last_record = Clock::now(); Clock::now() - last_record < lingering;) {
      const std::uint64_t before = inbox.read();
      try_to_receive(peers_);
      if (inbox.read() != before) last_record = Clock::now();
    }
  }
}

}  // namespace allfold::mpi::rma
