#pragma once

#include <array>
#include <list>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "fabric/fabric.hpp"
#include "group/work.hpp"

namespace allfold::group {

/// One of the program's own sends or receives.
struct Message final : Work {
  int peer = fabric::any;  ///< In the end, a receive's sender.
  bool is_receive = false;
  std::size_t room = 0;
  fabric::Transfer transfer;
  /// Set once somebody awaits it.
  std::optional<Clock::time_point> awaited_since;
};

/// It begins as Gloo's does, since scripts look for those words.
std::string describe_timeout(Seconds timeout, std::string_view awaited);

/// Shares a group's fabric between threads, keeps it moving, and knows whether the group has
/// failed. The first rank that fails tells all others why, and then closes its fabric.
class Messenger {
 public:
  Messenger(std::unique_ptr<fabric::Fabric> fabric, int rank, int ranks, Seconds timeout);
  Messenger(const Messenger&) = delete;
  Messenger& operator=(const Messenger&) = delete;
  ~Messenger();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] Seconds timeout() const { return timeout_.load(); }
  void set_timeout(Seconds timeout) { timeout_ = timeout; }

  /// Throws if the group has failed or is closed, as all that use the fabric do.
  void require_working() {
    if (is_over_.load(std::memory_order_acquire)) refuse();
  }
  template <class Use>
  auto use(const Use& function) {
    const std::scoped_lock lock{mutex_};
    if (!fabric_) refuse();
    return function(*fabric_);
  }
  /// Gives a number that grows whenever anything has moved.
  std::uint64_t progress();
  /// For a rank whose message has just been looked for in vain. Throws if it is gone for good.
  void require_present(int peer);

  std::shared_ptr<Message> send(int peer, int tag, std::span<const std::byte> data);
  std::shared_ptr<Message> receive(int peer, int tag, std::span<std::byte> room);
  /// The group's timeout counts from here.
  void await(Message& message);

  /// Comes before and after each collective.
  void count_call() {
    calls_.store(calls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  void end_call() {
    if (holds_back_) wake();
  }
  /// Asks the others whether they have begun this rank's last call.
  void call_the_roll();
  /// Those that have not said so.
  std::vector<int> absentees();

  /// Gives the group's failure: this one, unless there has been another.
  std::exception_ptr fail(const std::string& reason);
  /// The same for a reason that only echoes another rank's, whose notice is worth a short wait.
  std::exception_ptr fail_after_another(const std::string& reason);
  /// Lets what has been sent arrive, and drops all other transfers.
  void close();

 private:
  struct Notice {
    enum class Kind : std::uint8_t { failure, roll_call, answer };

    Kind kind;
    std::uint64_t calls;
    std::array<char, 496> text;
  };
  struct Posted {
    Notice notice;
    fabric::Transfer transfer;
  };

  [[noreturn]] void refuse() const;

  // All of these need the lock.
  void advance();
  void read_notices();
  void settle_messages();
  std::optional<std::string> obstacle_to(const Message& message);
  bool is_lost(int peer);
  void post(int peer, const Notice& notice);
  void fail_here(const std::string& reason);
  void shut_down(const std::string& reason);

  std::shared_ptr<Message> start(int peer, bool is_receive, std::size_t room,
                                 const std::function<void(fabric::Transfer&)>& begin);
  void wake();
  void keep_moving();

  int rank_;
  int ranks_;
  bool holds_back_;
  std::atomic<Seconds> timeout_;
  std::atomic<std::uint64_t> calls_{0};
  std::atomic<bool> is_over_{false};

  std::mutex mutex_;
  std::condition_variable woken_;
  std::string failure_;
  std::uint64_t moves_ = 0;
  bool is_dozing_ = false;
  Clock::time_point last_activity_;
  Clock::time_point last_look_;
  std::map<int, Clock::time_point> gone_since_;
  std::vector<std::uint64_t> answers_;
  std::list<std::shared_ptr<Message>> messages_;
  Posted incoming_{};
  std::list<Posted> outgoing_;
  std::unique_ptr<fabric::Fabric> fabric_;  // Null once the group is over.
  std::thread thread_;
};

}  // namespace allfold::group
