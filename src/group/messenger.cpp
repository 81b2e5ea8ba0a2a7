#include "group/messenger.hpp"

#include <algorithm>
#include <ranges>

#include "core/error.hpp"
#include "core/quiet_thread.hpp"

namespace allfold::group {
namespace {

using namespace std::chrono_literals;
using fabric::Lane;

/// What a rank sent before it left, its reason included, is read within this time.
constexpr auto grace = 100ms;
constexpr auto between_looks_for_losses = 5ms;
constexpr auto patience_for_notices = 500ms;
constexpr auto patience_for_last_sends = 10s;
constexpr Clock::duration shortest_doze = 100us;
constexpr Clock::duration longest_doze_with_messages = 1ms;
constexpr Clock::duration longest_doze = 50ms;

std::string loss_of(int peer) {
  return fmt::format("rank {} has died, left the group or become unreachable", peer);
}

}  // namespace

std::string describe_timeout(Seconds timeout, std::string_view awaited) {
  return fmt::format("Timed out waiting {:.0f}ms for {}", timeout.count() * 1000, awaited);
}

Messenger::Messenger(std::unique_ptr<fabric::Fabric> fabric, int rank, int ranks, Seconds timeout)
    : rank_{rank},
      ranks_{ranks},
      holds_back_{fabric->holds_back()},
      timeout_{timeout},
      answers_(ranks),
      fabric_{std::move(fabric)} {
  fabric_->receive(incoming_.transfer, {Lane::notices, fabric::any, 0},
                   std::as_writable_bytes(std::span{&incoming_.notice, 1}));
  thread_ = start_thread_without_signals([this] { keep_moving(); });
}

Messenger::~Messenger() {
  close();
  thread_.join();
}

void Messenger::refuse() const { throw Error{ErrorCode::network, failure_}; }

std::uint64_t Messenger::progress() {
  const std::scoped_lock lock{mutex_};
  advance();
  if (!fabric_) refuse();
  return moves_;
}

void Messenger::advance() {
  if (!fabric_) return;
  if (fabric_->progress()) ++moves_;
  outgoing_.remove_if([](const Posted& each) { return each.transfer.has_ended; });
  if (!messages_.empty()) settle_messages();
  read_notices();
}

void Messenger::read_notices() {
  while (fabric_ && incoming_.transfer.has_ended) {
    const int peer = incoming_.transfer.label.source();
    const Notice& notice = incoming_.notice;
    if (notice.kind == Notice::Kind::failure)
      return shut_down(fmt::format("rank {} gave up: {}", peer, notice.text.data()));
    notice.kind == Notice::Kind::answer ? void(answers_[peer] = notice.calls)
                                        : post(peer, {Notice::Kind::answer, calls_});
    fabric_->receive(incoming_.transfer, {Lane::notices, fabric::any, 0},
                     std::as_writable_bytes(std::span{&incoming_.notice, 1}));
  }
}

void Messenger::post(int peer, const Notice& notice) {
  Posted& posted = outgoing_.emplace_back(Posted{notice});
  fabric_->send(posted.transfer, peer, {Lane::notices, rank_, 0},
                std::as_bytes(std::span{&posted.notice, 1}));
}

bool Messenger::is_lost(int peer) {
  const auto known = gone_since_.find(peer);
  if (known != gone_since_.end()) return Clock::now() - known->second > grace;
  if (peer != rank_ && fabric_->is_gone(peer)) gone_since_.emplace(peer, Clock::now());
  return false;
}

void Messenger::require_present(int peer) {
  if (use([&](fabric::Fabric& /*fabric*/) { return is_lost(peer); }))
    throw Error{ErrorCode::network, loss_of(peer)};
}

std::shared_ptr<Message> Messenger::send(int peer, int tag, std::span<const std::byte> data) {
  return start(peer, false, data.size(), [&](fabric::Transfer& transfer) {
    fabric_->send(transfer, peer, {Lane::program, rank_, tag}, data);
  });
}

std::shared_ptr<Message> Messenger::receive(int peer, int tag, std::span<std::byte> room) {
  return start(peer, true, room.size(), [&](fabric::Transfer& transfer) {
    fabric_->receive(transfer, {Lane::program, peer, tag}, room);
  });
}

std::shared_ptr<Message> Messenger::start(int peer, bool is_receive, std::size_t room,
                                          const std::function<void(fabric::Transfer&)>& begin) {
  auto message = std::make_shared<Message>();
  message->peer = peer;
  message->is_receive = is_receive;
  message->room = room;
  const bool is_pending = use([&](fabric::Fabric& /*fabric*/) {
    begin(messages_.emplace_back(message)->transfer);
    advance();
    return !message->has_ended();
  });
  if (is_pending || holds_back_) wake();
  return message;
}

void Messenger::await(Message& message) {
  const std::scoped_lock lock{mutex_};
  if (!message.awaited_since) message.awaited_since = Clock::now();
}

void Messenger::settle_messages() {
  std::optional<std::string> obstacle;
  const bool looks = Clock::now() - last_look_ > between_looks_for_losses;
  if (looks) last_look_ = Clock::now();
  messages_.remove_if([&](const std::shared_ptr<Message>& message) {
    const fabric::Transfer& transfer = message->transfer;
    if (transfer.has_ended && transfer.size > message->room) {
      obstacle = fmt::format("recv: rank {} sent more than the {} bytes that the tensor holds",
                             transfer.label.source(), message->room);
    } else if (transfer.has_ended) {
      if (message->is_receive) message->peer = transfer.label.source();
      return message->end(), true;
    } else if (looks && !obstacle) {
      obstacle = obstacle_to(*message);
    }
    return false;
  });
  if (obstacle) fail_here(*obstacle);
}

// A receive that nobody awaits may outlast its sender, as it would at the end of a job.
std::optional<std::string> Messenger::obstacle_to(const Message& message) {
  if (!message.awaited_since) return {};
  const char* name = message.is_receive ? "recv" : "send";
  if (message.peer != fabric::any && is_lost(message.peer))
    return fmt::format("{}: {}", name, loss_of(message.peer));
  if (message.peer == fabric::any && ranks_ > 1 &&
      std::ranges::all_of(std::views::iota(0, ranks_),
                          [&](int peer) { return peer == rank_ || is_lost(peer); })) {
    return "recv: all other ranks have died or left the group";
  }
  if (Clock::now() - *message.awaited_since < timeout()) return {};
  const std::string whom =
      message.peer == fabric::any ? "any rank" : fmt::format("rank {}", message.peer);
  return fmt::format("{}: {}", name, describe_timeout(timeout(), whom));
}

void Messenger::call_the_roll() {
  use([&](fabric::Fabric& /*fabric*/) {
    for (int peer = 0; peer < ranks_; ++peer) {
      answers_[peer] = peer == rank_ ? calls_.load() : 0;
      if (peer != rank_) post(peer, {Notice::Kind::roll_call});
    }
  });
}

std::vector<int> Messenger::absentees() {
  const std::scoped_lock lock{mutex_};
  std::vector<int> absent;
  for (int peer = 0; peer < ranks_; ++peer) {
    if (answers_[peer] < calls_) absent.push_back(peer);
  }
  return absent;
}

std::exception_ptr Messenger::fail(const std::string& reason) {
  const std::scoped_lock lock{mutex_};
  if (fabric_) fail_here(reason);
  return std::make_exception_ptr(Error{ErrorCode::network, failure_});
}

std::exception_ptr Messenger::fail_after_another(const std::string& reason) {
  const Clock::time_point start = Clock::now();
  for (wake(); !is_over_ && Clock::now() - start < patience_for_notices;)
    std::this_thread::sleep_for(1ms);
  return fail(reason);
}

void Messenger::fail_here(const std::string& reason) {
  Notice notice{Notice::Kind::failure};
  reason.copy(notice.text.data(), notice.text.size() - 1);
  for (int peer = 0; peer < ranks_; ++peer) {
    if (peer != rank_ && !gone_since_.contains(peer)) post(peer, notice);
  }
  // An inbox may be busy for a moment. A notice that does not get through leaves this rank lost.
  const auto is_sent = [](const Posted& each) { return each.transfer.has_ended; };
  for (const Clock::time_point start = Clock::now();
       !std::ranges::all_of(outgoing_, is_sent) && Clock::now() - start < 2 * longest_doze;) {
    if (!fabric_->progress()) std::this_thread::sleep_for(shortest_doze);
  }
  fabric_->flush(grace);
  shut_down(reason);
}

void Messenger::close() {
  const std::scoped_lock lock{mutex_};
  if (!fabric_) return;
  fabric_->flush(messages_.empty() ? patience_for_last_sends : patience_for_notices);
  shut_down("the process group has been destroyed");
}

void Messenger::shut_down(const std::string& reason) {
  fabric_.reset();
  failure_ = reason;
  is_over_.store(true, std::memory_order_release);
  for (const auto& message : std::exchange(messages_, {}))
    message->end(std::make_exception_ptr(Error{ErrorCode::network, reason}));
  woken_.notify_one();
}

void Messenger::wake() {
  const std::scoped_lock lock{mutex_};
  last_activity_ = Clock::now();
  if (std::exchange(is_dozing_, false)) woken_.notify_one();
}

// No peer can wake this thread, so it looks the less often the longer nothing has happened.
void Messenger::keep_moving() {
  for (std::unique_lock lock{mutex_}; fabric_;) {
    const std::uint64_t moves = moves_;
    try {
      advance();
    } catch (const std::exception& error) {
      shut_down(error.what());
    }
    const bool has_moved = moves_ != moves;
    if (has_moved) last_activity_ = Clock::now();
    const Clock::duration doze =
        std::clamp((Clock::now() - last_activity_) / 4, shortest_doze,
                   messages_.empty() ? longest_doze : longest_doze_with_messages);
    is_dozing_ = doze > longest_doze_with_messages;
    if (has_moved && !messages_.empty()) {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    } else if (fabric_) {
      woken_.wait_for(lock, doze);
    }
  }
}

}  // namespace allfold::group
