#pragma once

#include <array>

#include "mpi/network/messages.hpp"
#include "mpi/network/stream_slots.hpp"

namespace allfold::mpi {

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

/// A reduction cannot go on with a message of another size.
void require_size(int peer, Messages::Arrival arrival, std::size_t expected);

/// The sends and receives of one window after another. Those of empty chunks are skipped at both
/// ends.
///
/// A mover's receiver that expects too much stops where the sender does, and one that expects too
/// little drops the rest, as with a single message.
class Transfers {
 public:
  Transfers(Messages& messages, Window& window)
      : messages_{messages}, window_{window}, is_mover_{only_moves(window.kind())} {}
  /// For slots that hold streams. The ranks must have agreed on all sizes. Each `track` that runs
  /// at the same time has its own number, below `Messages::lanes`.
  Transfers(Messages& messages, Window& window, StreamSlots& streams, int track)
      : messages_{messages},
        window_{window},
        streams_{&streams},
        is_mover_{false},
        first_slot_{track * schedule::max_transfers} {}

  void send(const schedule::Step& step);
  void receive(const schedule::Step& step);

  /// Lets MPI make progress, without waiting. Says whether these transfers are complete.
  bool have_ended(unsigned transfers) { return (transfers & pending_) == 0 || poll(transfers); }
  void await(unsigned transfers) {
    while (!have_ended(transfers)) continue;
  }

  void use_lane(int lane) { lane_ = lane; }
  [[nodiscard]] Traffic traffic() const { return traffic_; }
  [[nodiscard]] Misfits misfits() const { return misfits_; }

 private:
  /// Notes the transfer's start, and gives its slot. Nothing if there is no message.
  std::optional<int> start(const schedule::Step& step, std::size_t size);
  bool poll(unsigned transfers);
  void note_arrival(const schedule::Step& step, Messages::Arrival arrival);

  Messages& messages_;
  Window& window_;
  StreamSlots* streams_ = nullptr;
  bool is_mover_;
  int first_slot_ = 0;
  int lane_ = 0;
  Traffic traffic_;
  Misfits misfits_;
  unsigned pending_ = 0;
  std::array<const schedule::Step*, schedule::max_transfers> steps_;  // Set where `pending_` says.
};

}  // namespace allfold::mpi
