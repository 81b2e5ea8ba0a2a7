#pragma once

#include <array>
#include <bitset>

#include "core/stamp.hpp"
#include "engine/quota.hpp"
#include "engine/transport.hpp"
#include "node/channel.hpp"
#include "schedule/step.hpp"

namespace allfold::engine {

/// A team's messages, with the scratch memory for them. A message's tag holds the call's stamp, and
/// says whether more of a mover's data follows.
class Link {
 public:
  /// How many a process holds before the drop-in stops asking for more.
  static constexpr int cap = 64;
  /// Windows of streams that run at the same time each have a lane, with a tag of its own.
  static constexpr int lanes = Transport::slot_count / schedule::max_transfers;

  struct Arrival {
    std::size_t size;  ///< As it was sent. What did not fit has been dropped.
    bool is_last;
  };

  /// Collective. Null on all ranks if any cannot have one.
  static std::unique_ptr<Link> open(const Startup& startup, node::Waiter& waiter, bool obeys_cap);
  Link(Quota::Ticket ticket, std::unique_ptr<Transport> transport, node::Waiter& waiter);

  std::byte* scratch(Bytes size) { return scratch_.at_least(size); }
  [[nodiscard]] bool is_broken() const { return has_given_up_; }

  /// Runs one collective. If it throws, the ranks are out of step for good: those that wait for
  /// this one, and every later call, throw too. `channel` leads to those of this node, and may be
  /// null.
  template <class Collective>
  auto run(Stamp stamp, node::Channel* channel, const Collective& collective) {
    if (has_given_up_) refuse_quitter(std::nullopt);
    tag_ = static_cast<int>(stamp.bits() << flag_bits) & tag_mask_;
    try {
      return collective();
    } catch (...) {
      has_given_up_ = true;
      if (channel != nullptr) channel->give_up();
      transport_->give_up();
      throw;
    }
  }

  void send(int slot, int peer, std::span<const std::byte> data, bool is_last) {
    start_send(slot, peer, data,
               tag_ | (is_last ? 0 : more_follows) |
                   (data.size() <= Transport::short_size ? is_short : 0));
  }
  void receive(int slot, int peer, std::span<std::byte> room) {
    start_receive(slot, {peer, Transport::any_tag, room});
  }
  /// The same where any other size or stamp is a mismatch.
  void receive_exactly(int slot, int peer, std::span<std::byte> room) {
    if (room.size() > Transport::short_size || unmatched_count_ != 0)
      return receive(slot, peer, room);
    receives_[slot] = {peer, tag_ | is_short};
    transport_->expect_short(slot, peer, room, receives_[slot].tag);
    is_expected_[slot] = true;
  }
  void send_stream(int slot, int peer, std::span<const std::byte> data, int lane) {
    start_send(slot, peer, data, lane << flag_bits | is_stream);
  }
  void receive_stream(int slot, int peer, std::span<std::byte> room, int lane) {
    start_receive(slot, {peer, lane << flag_bits | is_stream, room});
  }

  /// Lets all transfers advance, and gives nothing until this one has ended. Throws `mismatch` at a
  /// message of another call.
  std::optional<Arrival> test(int slot);
  /// Comes between two tests. Throws if the wait cannot end.
  void give_way();

 private:
  // A tag's three lowest bits. Above them is a stamp or a lane.
  static constexpr int more_follows = 1;
  static constexpr int is_stream = 2;
  static constexpr int is_short = 4;
  static constexpr int flag_bits = 3;
  static_assert(Transport::reserved_tag == (more_follows | is_stream));

  struct Receive {
    int peer;
    int tag;
    std::span<std::byte> room;
  };

  void start_send(int slot, int peer, std::span<const std::byte> data, int tag) {
    receives_[slot].tag = 0;
    transport_->send(slot, peer, data, tag);
  }
  void start_receive(int slot, const Receive& receive) {
    receives_[slot] = receive;
    is_unmatched_[slot] = true;
    unmatched_[unmatched_count_++] = slot;
  }
  void match_receives();
  void look_for_other_calls();
  void require_own_stamp(int tag, int peer) const;
  [[noreturn]] static void refuse_quitter(std::optional<int> rank);

  Quota::Ticket ticket_;
  std::unique_ptr<Transport> transport_;
  node::Waiter& waiter_;
  memory::Allocation scratch_;
  int tag_mask_;
  int tag_ = 0;
  bool has_given_up_ = false;
  std::size_t attempts_ = 0;  // Since a transfer last ended.
  std::array<Receive, Transport::slot_count> receives_{};
  std::bitset<Transport::slot_count> is_expected_;
  std::bitset<Transport::slot_count> is_unmatched_;
  std::array<int, Transport::slot_count> unmatched_{};  // In the order of their start.
  int unmatched_count_ = 0;
};

}  // namespace allfold::engine
