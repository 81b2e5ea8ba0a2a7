#include "mpi/network/messages.hpp"

#include <bit>
#include <climits>
#include <cstring>

#include "memory/allocation.hpp"
#include "mpi/owned_type.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

// A tag's two lowest bits. Above them is a stamp, or with `is_special` a lane.
constexpr int more_follows = 1;
constexpr int is_special = 2;
constexpr int flag_bits = 2;
constexpr int notice_tag = is_special | more_follows;
constexpr unsigned polls_per_look = 256;

constexpr int lane_tag(int lane) { return lane << flag_bits | is_special; }

/// Any number of bytes as an `int` count of some type. Only a huge single item needs a new type.
struct ByteCount {
  explicit ByteCount(std::size_t size) : count{static_cast<int>(size)} {
    if (size <= INT_MAX) return;
    huge = OwnedType::of_bytes(Bytes{size});
    type = huge.handle();
    count = 1;
  }

  OwnedType huge;
  MPI_Datatype type = MPI_BYTE;
  int count;
};

std::size_t size_in(const MPI_Status& status) {
  MPI_Count size = 0;
  PMPI_Get_elements_x(&status, MPI_BYTE, &size);
  return narrow<std::size_t>(size);
}

/// Receives a message that has been matched, and keeps what fits.
void take_whole(MPI_Message& message, std::size_t size, std::span<std::byte> room) {
  const memory::Allocation whole{Bytes{size}};
  const ByteCount bytes{size};
  check_private(PMPI_Mrecv(whole.data(), bytes.count, bytes.type, &message, MPI_STATUS_IGNORE));
  if (!room.empty()) std::memcpy(room.data(), whole.data(), std::min(size, room.size()));
}

[[noreturn]] void refuse_quitter(int rank) {
  fail(ErrorCode::invalid_communicator,
       "the communicator is unusable: rank {} gave up in the middle of a collective", rank);
}

}  // namespace

Messages::Messages(MPI_Comm comm, int largest_tag)
    : comm_{comm},
      tag_mask_{static_cast<int>(std::bit_floor(static_cast<unsigned>(largest_tag) + 1) - 1)} {}

void Messages::begin(Stamp stamp) {
  tag_ = static_cast<int>(stamp.bits() << flag_bits) & tag_mask_;
}

void Messages::send(int slot, int peer, std::span<const std::byte> data, bool is_last) {
  start_send(slot, peer, data, is_last ? tag_ : tag_ | more_follows);
}

void Messages::receive(int slot, int peer, std::span<std::byte> room) {
  start_receive(slot, peer, room, MPI_ANY_TAG);
}

void Messages::send_stream(int slot, int peer, std::span<const std::byte> data, int lane) {
  start_send(slot, peer, data, lane_tag(lane));
}

void Messages::receive_stream(int slot, int peer, std::span<std::byte> room, int lane) {
  start_receive(slot, peer, room, lane_tag(lane));
}

void Messages::start_send(int slot, int peer, std::span<const std::byte> data, int tag) {
  Slot& send = slots_[slot];
  const ByteCount bytes{data.size()};
  check_private(PMPI_Isend(data.data(), bytes.count, bytes.type, peer, tag, comm_, &send.request));
  send.peer = peer;
  send.is_send = true;
  is_pending_[slot] = true;
}

void Messages::start_receive(int slot, int peer, std::span<std::byte> room, int tag) {
  slots_[slot] = {MPI_REQUEST_NULL, peer, tag, false, room};
  is_unmatched_[slot] = true;
  unmatched_[unmatched_count_++] = slot;
}

bool Messages::has_ended(int slot) {
  if (test(slot)) return true;
  match_receives();
  if (++polls_ % polls_per_look == 0) {
    if (const auto quitter = find_quitter(MPI_ANY_SOURCE)) refuse_quitter(*quitter);
  }
  return test(slot);
}

bool Messages::test(int slot) {
  if (!is_pending_[slot]) return !is_unmatched_[slot];
  int is_done = 0;
  const int status = PMPI_Test(&slots_[slot].request, &is_done, MPI_STATUS_IGNORE);
  is_pending_[slot] = is_done == 0 && status == MPI_SUCCESS;
  check_private(status);
  return is_done != 0;
}

void Messages::match_receives() {
  int kept = 0;
  for (const int index : std::span{unmatched_}.first(unmatched_count_)) {
    Slot& slot = slots_[index];
    const bool must_wait = std::ranges::any_of(std::span{unmatched_}.first(kept), [&](int earlier) {
      return slots_[earlier].peer == slot.peer && slots_[earlier].tag == slot.tag;
    });
    if (must_wait || !try_to_match(slot)) {
      unmatched_[kept++] = index;
    } else {
      is_unmatched_[index] = false;
      is_pending_[index] = slot.request != MPI_REQUEST_NULL;
    }
  }
  unmatched_count_ = kept;
}

bool Messages::try_to_match(Slot& slot) {
  int has_come = 0;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status;
  check_private(PMPI_Improbe(slot.peer, slot.tag, comm_, &has_come, &message, &status));
  if (has_come == 0) return false;
  const std::size_t size = size_in(status);
  slot.arrival = {size, (status.MPI_TAG & more_follows) == 0};
  if (slot.tag == MPI_ANY_TAG && (status.MPI_TAG & ~more_follows) != tag_) [[unlikely]] {
    try {
      check_tag(status.MPI_TAG, slot.peer);
    } catch (const Error&) {
      take_whole(message, size, {});
      throw;
    }
  }
  if (size > slot.room.size()) [[unlikely]] {
    take_whole(message, size, slot.room);
  } else {
    const ByteCount bytes{size};
    check_private(PMPI_Imrecv(slot.room.data(), bytes.count, bytes.type, &message, &slot.request));
  }
  return true;
}

void Messages::check_tag(int tag, int peer) {
  if (tag == notice_tag) refuse_quitter(quitter_.emplace(peer));
  const char* difference =
      (tag & is_special) != 0
          ? "options"
          : Stamp::from_bits(tag_ >> flag_bits).difference_from(Stamp::from_bits(tag >> flag_bits));
  if (difference == nullptr) return;
  fail(ErrorCode::mismatch, "rank {} differs from this rank in the {}; ALLFOLD_CHECK=1 says more",
       peer, difference);
}

void Messages::drop_the_rest(int peer) {
  for (Slot slot{MPI_REQUEST_NULL, peer, MPI_ANY_TAG}; !slot.arrival.is_last;) {
    if (try_to_match(slot)) check_private(PMPI_Wait(&slot.request, MPI_STATUS_IGNORE));
  }
}

std::optional<int> Messages::find_quitter(int peer) const {
  if (quitter_ && (peer == MPI_ANY_SOURCE || peer == *quitter_)) return quitter_;
  int has_come = 0;
  MPI_Status status;
  PMPI_Iprobe(peer, notice_tag, comm_, &has_come, &status);
  return has_come != 0 ? std::optional{status.MPI_SOURCE} : std::nullopt;
}

bool Messages::has_any_rank_given_up() const { return find_quitter(MPI_ANY_SOURCE).has_value(); }

// A notice promises that its sender will match no further message. So a send that has not ended
// may be left behind once its receiver's notice has come.
void Messages::give_up() noexcept {
  int ranks = 0;
  int self = 0;
  PMPI_Comm_size(comm_, &ranks);
  PMPI_Comm_rank(comm_, &self);
  for (int index = 0; index < slot_count; ++index) {
    if (is_pending_[index] && !slots_[index].is_send)
      PMPI_Wait(&slots_[index].request, MPI_STATUS_IGNORE);
  }
  // The notices that follow a pending send are kept, in the first such slot.
  std::array<MPI_Request, slot_count> notices;
  notices.fill(MPI_REQUEST_NULL);
  const auto is_send = [&](int index) { return is_pending_[index] && slots_[index].is_send; };
  for (int peer = 0; peer < ranks; ++peer) {
    MPI_Request notice = MPI_REQUEST_NULL;
    if (peer == self ||
        PMPI_Isend(nullptr, 0, MPI_BYTE, peer, notice_tag, comm_, &notice) != MPI_SUCCESS) {
      continue;
    }
    int index = 0;
    while (index < slot_count && !(is_send(index) && slots_[index].peer == peer)) ++index;
    index < slot_count ? void(notices[index] = notice) : void(PMPI_Request_free(&notice));
  }
  for (int index = 0; index < slot_count; ++index) {
    if (is_send(index)) see_off(slots_[index], notices[index]);
  }
  is_pending_.reset();
  quitter_ = self;
}

// Data that goes without a handshake has left the buffer once our later notice has.
void Messages::see_off(Slot& send, MPI_Request& notice) const {
  int is_done = 0;
  while (PMPI_Test(&send.request, &is_done, MPI_STATUS_IGNORE) == MPI_SUCCESS && is_done == 0 &&
         !find_quitter(send.peer)) {
  }
  PMPI_Wait(&notice, MPI_STATUS_IGNORE);
  if (send.request != MPI_REQUEST_NULL) PMPI_Request_free(&send.request);
}

}  // namespace allfold::mpi
