#include "mpi/network/transfers.hpp"

#include <bit>
#include <climits>

#include "memory/allocation.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

/// Any number of bytes as an `int` count of some type. Only a huge single item needs a new type.
class ByteCount {
 public:
  explicit ByteCount(std::size_t size) : count{static_cast<int>(size)} {
    if (size > INT_MAX) describe(size);
  }
  ByteCount(const ByteCount&) = delete;
  ByteCount& operator=(const ByteCount&) = delete;
  ~ByteCount() {
    if (type != MPI_BYTE) PMPI_Type_free(&type);
  }

  int count;
  MPI_Datatype type = MPI_BYTE;

 private:
  [[gnu::cold]] void describe(std::size_t size) {
    constexpr int block = 1 << 30;
    const std::array lengths{narrow<int>(size / block), narrow<int>(size % block)};
    const std::array<MPI_Aint, 2> starts{0, narrow<MPI_Aint>(size - size % block)};
    std::array<MPI_Datatype, 2> types{MPI_DATATYPE_NULL, MPI_BYTE};
    check(PMPI_Type_contiguous(block, MPI_BYTE, types.data()));
    check(PMPI_Type_create_struct(2, lengths.data(), starts.data(), types.data(), &type));
    check(PMPI_Type_free(types.data()));
    check(PMPI_Type_commit(&type));
    count = 1;
  }
};

std::size_t size_in(const MPI_Status& status) {
  int size = 0;
  PMPI_Get_count(&status, MPI_BYTE, &size);
  return narrow<std::size_t>(size);
}

}  // namespace

bool was_truncated(int result) {
  if (result == MPI_SUCCESS) return false;
  int error_class = 0;
  PMPI_Error_class(result, &error_class);
  if (error_class != MPI_ERR_TRUNCATE) check_private(result);
  return true;
}

void drop_the_rest(int peer, MPI_Comm comm) {
  for (int tag = tag_of_others; tag == tag_of_others;) {
    MPI_Status next{};
    check_private(PMPI_Probe(peer, MPI_ANY_TAG, comm, &next));
    tag = next.MPI_TAG;
    const memory::Allocation dropped{Bytes{size_in(next)}};
    check_private(PMPI_Recv(dropped.data(), narrow<int>(dropped.size()), MPI_BYTE, peer, tag, comm,
                            MPI_STATUS_IGNORE));
  }
}

void refuse_overflow(int peer) {
  fail(ErrorCode::truncated, "rank {} sent more than the receive buffer holds", peer);
}

void Transfers::send(const schedule::Step& step, bool blocks) {
  const std::size_t size = window_.bytes(step.chunks);
  if (size == 0) return;
  const auto message = streams_ != nullptr
                           ? streams_->stream(step.from)
                           : StreamCoder::Stream{window_.address(step.from, step.chunks), size};
  if (streams_ != nullptr) traffic_ = {traffic_.sent + message.size(), traffic_.plain + size};
  const ByteCount bytes{message.size()};
  const std::byte* data = message.data();
  const int tag = is_mover_ && !window_.is_last(step.chunks.first) ? tag_of_others : tag_;
  if (blocks) return check_private(PMPI_Send(data, bytes.count, bytes.type, step.peer, tag, comm_));
  check_private(
      PMPI_Isend(data, bytes.count, bytes.type, step.peer, tag, comm_, &requests_[step.transfer]));
  note_start(step);
}

void Transfers::receive(const schedule::Step& step, bool blocks) {
  const std::size_t size = window_.bytes(step.chunks);
  if (size == 0) return;
  const auto room = streams_ != nullptr
                        ? streams_->room(step.to)
                        : StreamCoder::Room{window_.address(step.to, step.chunks), size};
  const ByteCount bytes{room.size()};
  std::byte* data = room.data();
  const int tag = is_mover_ ? MPI_ANY_TAG : tag_;
  if (blocks) {
    MPI_Status status{};
    return note_arrival(
        step, PMPI_Recv(data, bytes.count, bytes.type, step.peer, tag, comm_, &status), status);
  }
  check_private(
      PMPI_Irecv(data, bytes.count, bytes.type, step.peer, tag, comm_, &requests_[step.transfer]));
  note_start(step);
}

void Transfers::note_start(const schedule::Step& step) {
  pending_ |= 1U << step.transfer;
  steps_[step.transfer] = &step;
}

void Transfers::complete(unsigned transfers) {
  for (; transfers != 0; transfers &= transfers - 1) {
    const int transfer = std::countr_zero(transfers);
    pending_ &= ~(1U << transfer);
    if (steps_[transfer]->action == schedule::Action::send) {
      check_private(PMPI_Wait(&requests_[transfer], MPI_STATUS_IGNORE));
    } else {
      MPI_Status status{};
      note_arrival(*steps_[transfer], PMPI_Wait(&requests_[transfer], &status), status);
    }
  }
}

bool Transfers::have_ended(unsigned transfers) {
  for (unsigned rest = transfers & pending_; rest != 0; rest &= rest - 1) {
    const int transfer = std::countr_zero(rest);
    int has_ended = 0;
    MPI_Status status{};
    const int result = PMPI_Test(&requests_[transfer], &has_ended, &status);
    if (result == MPI_SUCCESS && has_ended == 0) return false;
    pending_ &= ~(1U << transfer);
    if (steps_[transfer]->action == schedule::Action::send) {
      check_private(result);
    } else {
      note_arrival(*steps_[transfer], result, status);
    }
  }
  return true;
}

void Transfers::note_arrival(const schedule::Step& step, int result, const MPI_Status& status) {
  if (!is_mover_) {
    check_private(result);
    if (streams_ != nullptr) streams_->set_size(step.to, Bytes{size_in(status)});
    return;
  }
  const bool is_truncated = was_truncated(result);
  if (is_truncated) overflowed_by_ = step.peer;
  const int chunk = step.chunks.first;
  if (status.MPI_TAG == tag_of_others) {
    if (!window_.is_last(chunk)) return;
    overflowed_by_ = step.peer;
    drop_the_rest(step.peer, comm_);
  } else if (!is_truncated && step.chunks.count == 1) {
    const std::size_t size = size_in(status);
    if (size < window_.bytes(step.chunks) || !window_.is_last(chunk)) {
      window_.cut_short(chunk, size);
    }
  }
}

/// No receive may write to the user's buffer once the call has thrown.
void Transfers::abandon() {
  for (; pending_ != 0; pending_ &= pending_ - 1) {
    const int transfer = std::countr_zero(pending_);
    if (steps_[transfer]->action == schedule::Action::send) {
      PMPI_Request_free(&requests_[transfer]);
    } else {
      PMPI_Cancel(&requests_[transfer]);
      PMPI_Wait(&requests_[transfer], MPI_STATUS_IGNORE);
    }
  }
}

}  // namespace allfold::mpi
