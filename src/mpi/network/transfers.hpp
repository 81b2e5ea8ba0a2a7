#pragma once

#include <mpi.h>

#include <array>

#include "mpi/network/stream_slots.hpp"

namespace allfold::mpi {

inline constexpr int tag_of_last = 0;
inline constexpr int tag_of_others = 1;

/// For the result of a mover's receive. Throws for any other error.
bool was_truncated(int result);
/// Receives the chunks that a mover has no room for, up to the last.
void drop_the_rest(int peer, MPI_Comm comm);
[[noreturn]] void refuse_overflow(int peer);
/// Windows of streams that run at the same time have different tags, from this one on.
inline constexpr int first_stream_tag = 2;

/// What a rank has sent as streams, and what that would have taken as plain units.
struct Traffic {
  std::size_t sent = 0;
  std::size_t plain = 0;
};

/// Then a blocking call does the same as a request, and is cheaper.
inline bool is_awaited_at_once(const schedule::Step& transfer,
                               std::span<const schedule::Step> steps) {
  return &transfer == &steps.back() || (((&transfer + 1)->awaits >> transfer.transfer) & 1) != 0;
}

/// The sends and receives of one call. Those of empty chunks are skipped at both ends.
///
/// A mover's tag says whether more of its data follows. So a receiver that expects too much stops
/// where the sender does, and one that expects too little drops the rest, as with a single message.
class Transfers {
 public:
  Transfers(MPI_Comm comm, Window& window)
      : comm_{comm}, window_{window}, is_mover_{only_moves(window.kind())} {}
  /// For slots that hold streams. The ranks must have agreed on all sizes.
  Transfers(MPI_Comm comm, Window& window, StreamSlots& streams)
      : comm_{comm}, window_{window}, streams_{&streams}, is_mover_{false} {}
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;
  ~Transfers() {
    if (pending_ != 0) abandon();
  }

  void send(const schedule::Step& step, bool blocks);
  void receive(const schedule::Step& step, bool blocks);

  void await(unsigned transfers) {
    if ((transfers & pending_) != 0) complete(transfers & pending_);
  }
  void await_all() { await(pending_); }

  /// Lets MPI make progress, without waiting. Says whether these transfers are complete.
  bool have_ended(unsigned transfers);

  void use_tag(int tag) { tag_ = tag; }
  [[nodiscard]] Traffic traffic() const { return traffic_; }

  /// A rank that sent more than there was room for, or -1.
  [[nodiscard]] int overflowed_by() const { return overflowed_by_; }

 private:
  void note_start(const schedule::Step& step);
  void complete(unsigned transfers);
  void note_arrival(const schedule::Step& step, int result, const MPI_Status& status);
  void abandon();

  MPI_Comm comm_;
  Window& window_;
  StreamSlots* streams_ = nullptr;
  bool is_mover_;
  int tag_ = tag_of_last;
  Traffic traffic_;
  unsigned pending_ = 0;
  int overflowed_by_ = -1;
  std::array<MPI_Request, schedule::max_transfers> requests_;  // Set where `pending_` says.
  std::array<const schedule::Step*, schedule::max_transfers> steps_;
};

}  // namespace allfold::mpi
