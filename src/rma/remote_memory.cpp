#include "rma/remote_memory.hpp"

#include <climits>
#include <cstring>

#include "mpi/status.hpp"

namespace allfold::mpi::rma {
namespace {

std::size_t total_size(std::span<const iovec> stretches) {
  std::size_t size = 0;
  for (const iovec& stretch : stretches) size += stretch.iov_len;
  return size;
}

void copy_through_the_kernel(const Peer& peer, int rank, Direction direction,
                             std::span<const iovec> there, std::byte* here) {
  const auto copy = direction == Direction::read ? process_vm_readv : process_vm_writev;
  while (!there.empty()) {
    const auto batch = there.first(std::min<std::size_t>(there.size(), IOV_MAX));
    const iovec local{here, total_size(batch)};
    const ssize_t copied = copy(peer.process, &local, 1, batch.data(), batch.size(), 0);
    if (std::cmp_not_equal(copied, local.iov_len)) {
      fail(ErrorCode::invalid_buffer, "the memory of rank {} at {} cannot be reached: {}", rank,
           batch[0].iov_base, std::strerror(copied < 0 ? errno : EFAULT));
    }
    here += local.iov_len;
    there = there.subspan(batch.size());
  }
}

void copy_through_mpi(const Peers& peers, int rank, Direction direction,
                      std::span<const iovec> there, std::byte* here) {
  const auto address = [](const void* pointer) { return reinterpret_cast<MPI_Aint>(pointer); };
  const MPI_Win shadow = peers.helpers().shadow();
  const auto transfer = [&](std::span<const iovec> part, const void* start, int count,
                            MPI_Datatype type) {
    const int size = narrow<int>(total_size(part));
    std::byte* local = std::exchange(here, here + size);
    const MPI_Aint displacement = peers.shadow_displacement(rank, start);
    return direction == Direction::read
               ? PMPI_Get(local, size, MPI_BYTE, rank, displacement, count, type, shadow)
               : PMPI_Put(local, size, MPI_BYTE, rank, displacement, count, type, shadow);
  };
  // Open MPI wants the whole span of a type in one region of a dynamic window.
  if (there.size() <= 2 || peers.is_dynamic()) {
    for (const iovec& one : there) {
      check_private(transfer({&one, 1}, one.iov_base, narrow<int>(one.iov_len), MPI_BYTE));
    }
  } else {
    const void* lowest = std::ranges::min(there, std::less{}, &iovec::iov_base).iov_base;
    std::vector<int> lengths;
    std::vector<MPI_Aint> places;
    for (const iovec& stretch : there) {
      lengths.push_back(narrow<int>(stretch.iov_len));
      places.push_back(address(stretch.iov_base) - address(lowest));
    }
    MPI_Datatype type = MPI_DATATYPE_NULL;
    check(PMPI_Type_create_hindexed(narrow<int>(there.size()), lengths.data(), places.data(),
                                    MPI_BYTE, &type));
    PMPI_Type_commit(&type);
    const int status = transfer(there, lowest, 1, type);
    PMPI_Type_free(&type);
    check_private(status);
  }
  check_private(PMPI_Win_flush(rank, shadow));
}

}  // namespace

void copy_remotely(const Peers& peers, int rank, Direction direction, std::span<const iovec> there,
                   std::byte* here) {
  if (there.empty()) return;
  if (peers.helpers().are_open()) return copy_through_mpi(peers, rank, direction, there, here);
  copy_through_the_kernel(peers[rank], rank, direction, there, here);
}

}  // namespace allfold::mpi::rma
