#pragma once

#include <deque>
#include <memory>

#include "rma/host_copy.hpp"
#include "rma/inbox_reader.hpp"
#include "rma/update_record.hpp"

namespace allfold::mpi::rma {

/// Sends updates to the inboxes of targets on this node. Whoever holds a target's guard may empty
/// its inbox, so no origin has to wait for a target. One thread at a time may use it.
class InboxWriter {
 public:
  static constexpr std::size_t most_deferred = 1 << 16;
  /// Programs reuse a variable at once, since MPIs happen to copy it.
  static constexpr Bytes copied_if_deferred{64};

  InboxWriter(const Peers& peers, RemoteCombiner& remote)
      : peers_{peers}, remote_{remote}, targets_(peers.size()) {}

  /// What does not fit now is deferred. `origin` is the update's, if that is a copy. A fetch gives
  /// false, with nothing sent, if there is no room for its reply.
  bool send(const Update& update, std::unique_ptr<HostCopy>& origin);

  /// Whether something was sent since the last `collect_replies`.
  [[nodiscard]] bool has_sent() const { return has_sent_; }
  [[nodiscard]] bool has_deferred() const { return !deferred_.empty(); }

  /// When a target will empty its inbox by itself.
  enum class Expected : std::uint8_t { surely, perhaps_soon, not_at_all };

  /// Puts all that was deferred in its inbox.
  void send_deferred(Expected expected);
  /// Sees all of this rank's updates to `rank` applied.
  void deliver(int rank, Expected expected);
  /// Fills the results of all fetches. Nothing is deferred.
  void collect_replies(Expected expected);

  /// Sees this rank's inbox empty. Any thread may call it.
  void receive() const;

 private:
  /// An update that outlives its call, whose types the user may free.
  struct Kept {
    Kept(const Update& original, std::unique_ptr<HostCopy> origin_copy, std::int32_t reply_offset);
    Kept(const Kept&) = delete;
    Kept& operator=(const Kept&) = delete;
    ~Kept() = default;

    Update update;
    Count done;
    std::int32_t reply;
    std::uint64_t compare = 0;
    Layout target_layout;
    Layout origin_layout;
    std::unique_ptr<HostCopy> origin;
  };

  struct Reply {
    int rank;
    std::span<const std::byte> values;
    void* base;
    Count count;
    Layout layout;
  };

  struct Target {
    std::size_t deferred = 0;
    std::uint64_t last_end = 0;  ///< In its inbox, of our last record or a later one.
  };

  /// Gives how far it got.
  Count push(const Update& update, Count from, std::int32_t reply);
  void wait_for(int rank, Expected expected, FunctionRef<bool()> is_done);

  const Peers& peers_;
  RemoteCombiner& remote_;
  std::deque<Kept> deferred_;
  std::vector<Reply> replies_;
  std::size_t reply_bytes_ = 0;
  std::vector<Target> targets_;
  UpdateRecord::Workspace workspace_;
  bool has_sent_ = false;
};

}  // namespace allfold::mpi::rma
