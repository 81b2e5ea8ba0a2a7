#pragma once

#include <mpi.h>

#include <array>
#include <bitset>
#include <optional>
#include <span>

#include "core/stamp.hpp"
#include "schedule/step.hpp"

namespace allfold::mpi {

/// The sends and receives that are under way on a private communicator, each in a numbered slot.
///
/// A message is looked at before it is received, as Open MPI writes a long one past a buffer that
/// is too short. Its tag holds the call's stamp, and says whether more of a mover's data follows.
class Messages {
 public:
  /// Windows of streams that run at the same time each have a lane, with a tag of its own.
  static constexpr int lanes = 8;
  static constexpr int slot_count = lanes * schedule::max_transfers;

  struct Arrival {
    std::size_t size;  ///< As it was sent. What did not fit has been dropped.
    bool is_last;
  };

  /// `largest_tag` is the same on all ranks.
  Messages(MPI_Comm comm, int largest_tag);

  void begin(Stamp stamp);

  void send(int slot, int peer, std::span<const std::byte> data, bool is_last);
  void receive(int slot, int peer, std::span<std::byte> room);
  void send_stream(int slot, int peer, std::span<const std::byte> data, int lane);
  void receive_stream(int slot, int peer, std::span<std::byte> room, int lane);

  /// Lets all transfers advance, without waiting. Throws `mismatch` at a message of another call,
  /// and `invalid_communicator` if a rank has given up.
  bool has_ended(int slot);
  void await(int slot) {
    while (!has_ended(slot)) continue;
  }
  /// Of a receive that has ended.
  [[nodiscard]] Arrival arrival(int slot) const { return slots_[slot].arrival; }

  /// Takes a peer's messages up to its last, for a mover that has no room for them.
  void drop_the_rest(int peer);

  /// Tells all ranks that this one is out of step. Once it returns, MPI touches no buffer of ours.
  void give_up() noexcept;
  /// If so, messages may be left that nobody will receive.
  [[nodiscard]] bool has_any_rank_given_up() const;

 private:
  struct Slot {
    MPI_Request request;  // Null while a receive is unmatched.
    int peer;
    int tag;
    bool is_send;
    std::span<std::byte> room;
    Arrival arrival;
  };

  void start_send(int slot, int peer, std::span<const std::byte> data, int tag);
  void start_receive(int slot, int peer, std::span<std::byte> room, int tag);
  void match_receives();
  bool try_to_match(Slot& slot);
  bool test(int slot);
  void check_tag(int tag, int peer);
  [[nodiscard]] std::optional<int> find_quitter(int peer) const;
  void see_off(Slot& send, MPI_Request& notice) const;

  MPI_Comm comm_;
  int tag_mask_;
  int tag_ = 0;
  unsigned polls_ = 0;
  std::optional<int> quitter_;  // A rank whose notice has been received.
  std::bitset<slot_count> is_pending_;
  std::bitset<slot_count> is_unmatched_;
  std::array<Slot, slot_count> slots_{};
  std::array<int, slot_count> unmatched_{};  // In the order of their start.
  int unmatched_count_ = 0;
};

}  // namespace allfold::mpi
