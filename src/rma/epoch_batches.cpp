#include "rma/epoch_batches.hpp"

namespace allfold::mpi::rma {
namespace {

constexpr int most_idle_fences = 16;

template <class Use>
void for_each_letter(std::span<const std::byte> batch, const Use& use) {
  while (!batch.empty()) {
    const auto& record = *reinterpret_cast<const UpdateRecord*>(batch.data());
    use(record);
    batch = batch.subspan(record.header.size);
  }
}

}  // namespace

bool EpochBatches::can_carry(const Update& update) const {
  return peers_.messages() != MPI_COMM_NULL && update.rank != peers_.rank();
}

bool EpochBatches::take_until_fence(const Update& update) {
  if (!can_carry(update)) return false;
  if (!is_batching_ && !std::exchange(has_asked_, true)) ask_all_ranks();
  return is_batching_ && take(update, most_bytes);
}

bool EpochBatches::take_until_complete(const Update& update) {
  return can_carry(update) && peers_.have_batch_rooms() &&
         take(update, Control::batch_room.value());
}

/// `room` is the most that the target's batch may hold.
bool EpochBatches::take(const Update& update, std::size_t room) {
  if (update.touched * size_of(update.element) > Bytes{room}) return false;
  batches_.resize(peers_.size());
  std::vector<std::byte>& batch = batches_[update.rank];
  const std::size_t before = batch.size();
  const auto put_in_bag = [&](std::size_t size, FunctionRef<void(std::byte*)> fill) {
    size = memory::whole_cache_lines(size);
    if (batch.size() + size > room || held_ + (batch.size() - before) + size > most_bytes)
      return false;
    try {
      batch.resize(batch.size() + size);
    } catch (const std::bad_alloc&) {
      return false;
    }
    std::byte* record = &batch[batch.size() - size];
    fill(record);
    reinterpret_cast<UpdateRecord*>(record)->header.size = size;
    return true;
  };
  for (UpdatePiece piece{}; piece.first + piece.count < update.touched;) {
    piece = piece_at(update, piece.first + piece.count);
    if (UpdateRecord::try_write(peers_.rank(), update, piece, -1, workspace_, put_in_bag)) continue;
    batch.resize(before);
    return false;
  }
  held_ += batch.size() - before;
  return true;
}

void EpochBatches::apply_remotely(int rank) {
  if (!has_records_for(rank)) return;
  for_each_letter(batches_[rank],
                  [&](const UpdateRecord& record) { record.apply_for(rank, peers_, remote_); });
  drop_records_for(rank);
}

void EpochBatches::put_batch(int rank, const Guard& guard) {
  Control& control = peers_.control(rank);
  const std::vector<std::byte>& batch = batches_[rank];
  std::uint64_t used = 0;
  guard.look(&control.put_batch_bytes, sizeof used, &used);
  if (used + batch.size() > Control::batch_room.value()) return apply_remotely(rank);
  guard.tell(control.put_batches(peers_.size()) + used, narrow<int>(batch.size()), batch.data());
  used += batch.size();
  guard.tell(&control.put_batch_bytes, sizeof used, &used);
  guard.flush();
  drop_records_for(rank);
}

void EpochBatches::apply_put_batches() const {
  if (peers_.messages() == MPI_COMM_NULL) return;
  Control& own = peers_.control(peers_.rank());
  if (own.put_batch_bytes == 0) return;
  for_each_letter({own.put_batches(peers_.size()), own.put_batch_bytes.exchange(0)},
                  [&](const UpdateRecord& record) { record.apply_here(peers_); });
}

// Each batch keeps only its part of the memory that all may hold.
void EpochBatches::drop_records_for(int rank) {
  std::vector<std::byte>& batch = batches_[rank];
  held_ -= batch.size();
  batch.clear();
  if (batch.capacity() > most_bytes / batches_.size()) batch.shrink_to_fit();
}

// Whoever has left the coming fence sees the flag. Those that are still in the last one read the
// other.
void EpochBatches::ask_all_ranks() {
  const std::uint8_t yes = 1;
  for (int rank = 0; rank < peers_.size(); ++rank) {
    Guard{peers_, rank}.tell(&peers_.control(rank).wants_batches[(fences_ + 1) % 2], sizeof yes,
                             &yes);
  }
}

void EpochBatches::before_fence() {
  if (!is_batching_) return;
  const MPI_Comm comm = peers_.messages();
  // -1 says that a rank has no record for anyone.
  std::vector<int> sent(batches_.size(), -1);
  std::vector<int> coming(batches_.size());
  for (int rank = 0; rank < peers_.size() && held_ != 0; ++rank)
    sent[rank] = narrow<int>(batches_[rank].size());
  check_private(PMPI_Alltoall(sent.data(), 1, MPI_INT, coming.data(), 1, MPI_INT, comm));
  idle_fences_ = std::ranges::max(coming) < 0 ? idle_fences_ + 1 : 0;

  // All ranks are here now, so none holds a guard.
  exchange_batches(sent, coming);

  std::size_t kept = 0;
  for (std::vector<std::byte>& batch : batches_) {
    batch.clear();
    kept += batch.capacity();
    if (kept > most_bytes) batch.shrink_to_fit();
  }
  held_ = 0;
}

void EpochBatches::exchange_batches(std::span<const int> sent, std::span<const int> coming) {
  const MPI_Comm comm = peers_.messages();
  // Nothing is allocated once a send is pending.
  std::byte* batch = arrived_.at_least(Bytes(std::max(0, std::ranges::max(coming))));
  std::vector<MPI_Request> sends(batches_.size(), MPI_REQUEST_NULL);
  try {
    for (int rank = 0; rank < peers_.size(); ++rank) {
      if (sent[rank] <= 0) continue;
      check_private(
          PMPI_Isend(batches_[rank].data(), sent[rank], MPI_BYTE, rank, 0, comm, &sends[rank]));
    }
    for (int rank = 0; rank < peers_.size(); ++rank) {
      if (coming[rank] <= 0) continue;
      check_private(PMPI_Recv(batch, coming[rank], MPI_BYTE, rank, 0, comm, MPI_STATUS_IGNORE));
      for_each_letter({batch, narrow<std::size_t>(coming[rank])},
                      [&](const UpdateRecord& record) { record.apply_here(peers_); });
    }
    check_private(PMPI_Waitall(peers_.size(), sends.data(), MPI_STATUSES_IGNORE));
  } catch (...) {
    // The MPI has failed, and may read the bags for ever.
    for (auto& lent : batches_) std::ignore = new (std::nothrow) std::vector{std::move(lent)};
    held_ = 0;
    throw;
  }
}

void EpochBatches::after_fence() {
  if (idle_fences_ == most_idle_fences) {
    is_batching_ = false;
    batches_.clear();
    arrived_ = {};
    idle_fences_ = 0;
  }
  if (peers_.control(peers_.rank()).wants_batches[++fences_ % 2].exchange(0) == 0) return;
  batches_.resize(peers_.size());
  is_batching_ = true;
  has_asked_ = false;
}

}  // namespace allfold::mpi::rma
