#pragma once

#include "engine/network/link.hpp"
#include "engine/network/stream_slots.hpp"

namespace allfold::engine {

/// What a rank has sent as streams, and what that would have taken as plain units.
struct Traffic {
  std::size_t sent = 0;
  std::size_t plain = 0;
};

/// The peers whose data did not match the receive buffer of a mover, or -1.
struct Misfits {
  int sent_more = -1;
  int sent_less = -1;

  /// Comes after the call, which leaves the link intact.
  void refuse(bool sizes_must_match) const;
};

/// The interpreter of schedules. It takes the steps on one window after another. Sends and receives
/// of empty chunks are skipped at both ends.
///
/// A mover's receiver that expects too much stops where the sender does, and one that expects too
/// little drops the rest, as with a single message.
class Track {
 public:
  /// `channel` is needed for node steps only.
  Track(std::span<const schedule::Step> steps, Cursor& cursor, Link& link, node::Channel* channel)
      : steps_{steps}, cursor_{cursor}, link_{link}, channel_{channel} {}
  /// For slots that hold streams. This is track `number` of `tracks`, which take turns at windows.
  Track(std::span<const schedule::Step> steps, Cursor& cursor, Link& link, StreamSlots& streams,
        int number, int tracks)
      : steps_{steps},
        cursor_{cursor},
        link_{link},
        streams_{&streams},
        first_slot_{number * schedule::max_transfers},
        lane_{number},
        tracks_{tracks} {}

  /// Takes the steps for which no message is missing, up to the end of a window. Gives whether any
  /// remain.
  bool proceed();

  [[nodiscard]] Traffic traffic() const { return traffic_; }
  [[nodiscard]] Misfits misfits() const { return misfits_; }

 private:
  void take(const schedule::Step& step);
  void transfer(const schedule::Step& step);
  void take_node_step(const schedule::Step& step);
  bool have_ended(unsigned transfers) { return (transfers & pending_) == 0 || poll(transfers); }
  bool poll(unsigned transfers);
  void note_arrival(const schedule::Step& step, Link::Arrival arrival);
  void drop_the_rest(const schedule::Step& step);

  std::span<const schedule::Step> steps_;
  Cursor& cursor_;
  Link& link_;
  node::Channel* channel_ = nullptr;
  StreamSlots* streams_ = nullptr;
  int first_slot_ = 0;
  int lane_ = 0;
  int tracks_ = 1;
  bool has_ended_ = false;
  std::size_t next_ = 0;
  unsigned pending_ = 0;
  std::array<const schedule::Step*, schedule::max_transfers> started_;  // Where `pending_` says.
  Traffic traffic_;
  Misfits misfits_;
};

}  // namespace allfold::engine
