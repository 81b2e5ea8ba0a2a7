#include "mpi/transport.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <vector>

#include "memory/allocation.hpp"
#include "mpi/cached_handle.hpp"
#include "mpi/owned_type.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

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

/// A long message is looked at before it is received, as Open MPI writes a long one past a buffer
/// that is too short. A rank that gives up sends every other an empty notice, with the reserved
/// tag.
class PointToPoint final : public engine::Transport {
 public:
  PointToPoint(MPI_Comm comm, int largest_tag) : comm_{comm}, largest_tag_{largest_tag} {}
  PointToPoint(const PointToPoint&) = delete;
  PointToPoint& operator=(const PointToPoint&) = delete;
  // A later communicator with the same context could receive what is left on this one, and MPICH 5
  // aborts. At the end we must not look: over TCP, MPICH hangs if a rank answers a peer's farewell
  // before its own.
  ~PointToPoint() override {
    if (has_given_up_ || !quitters_.empty()) return;
    // A probe may take a message in, and leave it for the next to report.
    for (int look = 0; look < 2 && !is_finalizing; ++look) {
      if (probe(MPI_ANY_SOURCE, MPI_ANY_TAG)) return;
    }
    PMPI_Comm_free(&comm_);
  }

  [[nodiscard]] int largest_tag() const override { return largest_tag_; }

  void send(int number, int peer, std::span<const std::byte> data, int tag) override {
    Slot& slot = slots_[number] = {.addressee = peer};
    const ByteCount bytes{data.size()};
    check_private(
        PMPI_Isend(data.data(), bytes.count, bytes.type, peer, tag, comm_, &slot.request));
  }

  bool try_receive(int number, int peer, std::span<std::byte> room, int tag) override {
    int has_come = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    check_private(PMPI_Improbe(peer, tag == any_tag ? MPI_ANY_TAG : tag, comm_, &has_come, &message,
                               &status));
    if (has_come == 0) return false;
    MPI_Count size = 0;
    PMPI_Get_elements_x(&status, MPI_BYTE, &size);
    Slot& slot = slots_[number] = {.envelope = {status.MPI_TAG, narrow<std::size_t>(size)}};
    const ByteCount bytes{slot.envelope.size};
    if (slot.envelope.size <= room.size()) [[likely]] {
      check_private(PMPI_Imrecv(room.data(), bytes.count, bytes.type, &message, &slot.request));
    } else {
      const memory::Allocation whole{Bytes{slot.envelope.size}};
      check_private(PMPI_Mrecv(whole.data(), bytes.count, bytes.type, &message, MPI_STATUS_IGNORE));
      if (!room.empty()) std::memcpy(room.data(), whole.data(), room.size());
    }
    if (status.MPI_TAG != reserved_tag) return true;
    PMPI_Wait(&slot.request, MPI_STATUS_IGNORE);
    quitters_.push_back(peer);
    return false;
  }

  void expect_short(int number, int peer, std::span<std::byte> room, int tag) override {
    Slot& slot = slots_[number] = {.is_expected = true, .envelope = {tag, room.size()}};
    check_private(PMPI_Irecv(room.data(), narrow<int>(room.size()), MPI_BYTE, peer, tag, comm_,
                             &slot.request));
  }

  std::optional<Envelope> test(int number) override {
    Slot& slot = slots_[number];
    int is_done = 0;
    MPI_Status status;
    const int error =
        PMPI_Test(&slot.request, &is_done, slot.is_expected ? &status : MPI_STATUS_IGNORE);
    if (error != MPI_SUCCESS) [[unlikely]] {
      slot.request = MPI_REQUEST_NULL;
      int error_class = MPI_ERR_OTHER;
      PMPI_Error_class(error, &error_class);
      if (error_class != MPI_ERR_TRUNCATE) check_private(error);
      ++slot.envelope.size;
    } else if (is_done == 0) {
      return std::nullopt;
    } else if (int size = 0; slot.is_expected) {
      PMPI_Get_count(&status, MPI_BYTE, &size);
      slot.envelope.size = size;
    }
    slot.is_expected = false;
    return slot.envelope;
  }

  std::optional<int> peek(int peer) override {
    const auto status = probe(peer, MPI_ANY_TAG);
    return status ? std::optional{status->MPI_TAG} : std::nullopt;
  }

  std::optional<int> find_quitter() override { return quitter_among(MPI_ANY_SOURCE); }

  // A notice promises that its sender will match no further message. So a send that has not ended
  // may be left behind once its receiver's notice has come.
  void give_up() noexcept override {
    int ranks = 0;
    int self = 0;
    PMPI_Comm_size(comm_, &ranks);
    PMPI_Comm_rank(comm_, &self);
    for (Slot& slot : slots_) {
      if (slot.is_expected) PMPI_Cancel(&slot.request);
      if (slot.addressee < 0) PMPI_Wait(&slot.request, MPI_STATUS_IGNORE);
    }
    // The notices that follow a pending send are kept, in the first such slot.
    for (int peer = 0; peer < ranks; ++peer) {
      MPI_Request notice = MPI_REQUEST_NULL;
      if (peer == self ||
          PMPI_Isend(nullptr, 0, MPI_BYTE, peer, reserved_tag, comm_, &notice) != MPI_SUCCESS) {
        continue;
      }
      auto* const send = std::ranges::find_if(slots_, [&](const Slot& slot) {
        return slot.request != MPI_REQUEST_NULL && slot.addressee == peer;
      });
      send != slots_.end() ? void(send->notice = notice) : void(PMPI_Request_free(&notice));
    }
    for (Slot& slot : slots_) {
      if (slot.request != MPI_REQUEST_NULL) see_off(slot);
    }
    has_given_up_ = true;
  }

 private:
  struct Slot {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Request notice = MPI_REQUEST_NULL;
    int addressee = -1;  // Of a send.
    bool is_expected = false;
    Envelope envelope{};
  };

  [[nodiscard]] std::optional<MPI_Status> probe(int peer, int tag) const {
    int has_come = 0;
    MPI_Status status;
    PMPI_Iprobe(peer, tag, comm_, &has_come, &status);
    return has_come != 0 ? std::optional{status} : std::nullopt;
  }

  [[nodiscard]] std::optional<int> quitter_among(int peer) const {
    for (const int quitter : quitters_) {
      if (peer == MPI_ANY_SOURCE || peer == quitter) return quitter;
    }
    const auto status = probe(peer, reserved_tag);
    return status ? std::optional{status->MPI_SOURCE} : std::nullopt;
  }

  // Data that goes without a handshake has left the buffer once our later notice has.
  void see_off(Slot& send) const {
    int is_done = 0;
    while (PMPI_Test(&send.request, &is_done, MPI_STATUS_IGNORE) == MPI_SUCCESS && is_done == 0 &&
           !quitter_among(send.addressee)) {
    }
    PMPI_Wait(&send.notice, MPI_STATUS_IGNORE);
    if (send.request != MPI_REQUEST_NULL) PMPI_Request_free(&send.request);
  }

  MPI_Comm comm_;
  int largest_tag_;
  bool has_given_up_ = false;
  std::vector<int> quitters_;  // Those whose notice has been received.
  std::array<Slot, slot_count> slots_{};
};

}  // namespace

std::unique_ptr<engine::Transport> make_transport(MPI_Comm comm, int largest_tag) try {
  return std::make_unique<PointToPoint>(comm, largest_tag);
} catch (const std::bad_alloc&) {
  PMPI_Comm_free(&comm);
  throw;
}

}  // namespace allfold::mpi
