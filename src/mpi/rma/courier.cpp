#include "mpi/rma/courier.hpp"

namespace allfold::mpi::rma {
namespace {

constexpr int most_idle_fences = 16;

template <class Use>
void for_each_letter(std::span<const std::byte> bag, const Use& use) {
  while (!bag.empty()) {
    const auto& letter = *reinterpret_cast<const Letter*>(bag.data());
    use(letter);
    bag = bag.subspan(letter.header.size);
  }
}

}  // namespace

bool Courier::can_carry(const Update& update) const {
  return peers_.messages() != MPI_COMM_NULL && update.rank != peers_.rank();
}

bool Courier::take_until_fence(const Update& update) {
  if (!can_carry(update)) return false;
  if (!is_on_duty_ && !std::exchange(has_asked_, true)) ask_all_ranks();
  return is_on_duty_ && take(update, most_bytes);
}

bool Courier::take_until_complete(const Update& update) {
  return can_carry(update) && peers_.have_parcel_rooms() &&
         take(update, Control::parcel_room.value());
}

/// `room` is the most that the target's bag may hold.
bool Courier::take(const Update& update, std::size_t room) {
  if (update.touched * size_of(update.element) > Bytes{room}) return false;
  bags_.resize(peers_.size());
  std::vector<std::byte>& bag = bags_[update.rank];
  const std::size_t before = bag.size();
  const auto put_in_bag = [&](std::size_t size, FunctionRef<void(std::byte*)> fill) {
    size = memory::whole_cache_lines(size);
    if (bag.size() + size > room || held_ + (bag.size() - before) + size > most_bytes) return false;
    try {
      bag.resize(bag.size() + size);
    } catch (const std::bad_alloc&) {
      return false;
    }
    std::byte* record = &bag[bag.size() - size];
    fill(record);
    reinterpret_cast<Letter*>(record)->header.size = size;
    return true;
  };
  for (Piece piece{}; piece.first + piece.count < update.touched;) {
    piece = piece_at(update, piece.first + piece.count);
    if (Letter::try_write(peers_.rank(), update, piece, -1, desk_, put_in_bag)) continue;
    bag.resize(before);
    return false;
  }
  held_ += bag.size() - before;
  return true;
}

void Courier::deliver_by_hand(int rank) {
  if (!has_letters_for(rank)) return;
  for_each_letter(bags_[rank],
                  [&](const Letter& letter) { letter.apply_for(rank, peers_, remote_); });
  drop_letters_for(rank);
}

void Courier::leave_parcel(int rank, const Guard& guard) {
  Control& control = peers_.control(rank);
  const std::vector<std::byte>& bag = bags_[rank];
  std::uint64_t used = 0;
  guard.look(&control.parcel_bytes, sizeof used, &used);
  if (used + bag.size() > Control::parcel_room.value()) return deliver_by_hand(rank);
  guard.tell(control.parcels(peers_.size()) + used, narrow<int>(bag.size()), bag.data());
  used += bag.size();
  guard.tell(&control.parcel_bytes, sizeof used, &used);
  guard.flush();
  drop_letters_for(rank);
}

void Courier::open_parcels() const {
  if (peers_.messages() == MPI_COMM_NULL) return;
  Control& own = peers_.control(peers_.rank());
  if (own.parcel_bytes == 0) return;
  for_each_letter({own.parcels(peers_.size()), own.parcel_bytes.exchange(0)},
                  [&](const Letter& letter) { letter.apply_here(peers_); });
}

// Each bag keeps only its part of the memory that all may hold.
void Courier::drop_letters_for(int rank) {
  std::vector<std::byte>& bag = bags_[rank];
  held_ -= bag.size();
  bag.clear();
  if (bag.capacity() > most_bytes / bags_.size()) bag.shrink_to_fit();
}

// Whoever has left the coming fence sees the flag. Those that are still in the last one read the
// other.
void Courier::ask_all_ranks() {
  const std::uint8_t yes = 1;
  for (int rank = 0; rank < peers_.size(); ++rank) {
    Guard{peers_, rank}.tell(&peers_.control(rank).wants_courier[(fences_ + 1) % 2], sizeof yes,
                             &yes);
  }
}

void Courier::before_fence() {
  if (!is_on_duty_) return;
  const MPI_Comm comm = peers_.messages();
  // -1 says that a rank has no letter for anyone.
  std::vector<int> sent(bags_.size(), -1);
  std::vector<int> coming(bags_.size());
  for (int rank = 0; rank < peers_.size() && held_ != 0; ++rank)
    sent[rank] = narrow<int>(bags_[rank].size());
  check_private(PMPI_Alltoall(sent.data(), 1, MPI_INT, coming.data(), 1, MPI_INT, comm));
  idle_fences_ = std::ranges::max(coming) < 0 ? idle_fences_ + 1 : 0;

  // All ranks are here now, so none holds a guard.
  swap_bags(sent, coming);

  std::size_t kept = 0;
  for (std::vector<std::byte>& bag : bags_) {
    bag.clear();
    kept += bag.capacity();
    if (kept > most_bytes) bag.shrink_to_fit();
  }
  held_ = 0;
}

void Courier::swap_bags(std::span<const int> sent, std::span<const int> coming) {
  const MPI_Comm comm = peers_.messages();
  // Nothing is allocated once a send is pending.
  std::byte* bag = arrived_.at_least(Bytes(std::max(0, std::ranges::max(coming))));
  std::vector<MPI_Request> sends(bags_.size(), MPI_REQUEST_NULL);
  try {
    for (int rank = 0; rank < peers_.size(); ++rank) {
      if (sent[rank] <= 0) continue;
      check_private(
          PMPI_Isend(bags_[rank].data(), sent[rank], MPI_BYTE, rank, 0, comm, &sends[rank]));
    }
    for (int rank = 0; rank < peers_.size(); ++rank) {
      if (coming[rank] <= 0) continue;
      check_private(PMPI_Recv(bag, coming[rank], MPI_BYTE, rank, 0, comm, MPI_STATUS_IGNORE));
      for_each_letter({bag, narrow<std::size_t>(coming[rank])},
                      [&](const Letter& letter) { letter.apply_here(peers_); });
    }
    check_private(PMPI_Waitall(peers_.size(), sends.data(), MPI_STATUSES_IGNORE));
  } catch (...) {
    // The MPI has failed, and may read the bags for ever.
    for (auto& lent : bags_) std::ignore = new (std::nothrow) std::vector{std::move(lent)};
    held_ = 0;
    throw;
  }
}

void Courier::after_fence() {
  if (idle_fences_ == most_idle_fences) {
    is_on_duty_ = false;
    bags_.clear();
    arrived_ = {};
    idle_fences_ = 0;
  }
  if (peers_.control(peers_.rank()).wants_courier[++fences_ % 2].exchange(0) == 0) return;
  bags_.resize(peers_.size());
  is_on_duty_ = true;
  has_asked_ = false;
}

}  // namespace allfold::mpi::rma
