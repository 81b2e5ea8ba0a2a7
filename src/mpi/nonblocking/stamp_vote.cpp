#include "mpi/nonblocking/stamp_vote.hpp"

#include "mpi/progress.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {

StampVote::StampVote(Stamp stamp, Bytes size, MPI_Comm comm) {
  const std::int64_t bits = stamp.bits();
  const auto bytes = narrow<std::int64_t>(size.value());
  extremes_ = {bits, -bits, bytes, -bytes};
  check(PMPI_Iallreduce(MPI_IN_PLACE, extremes_.data(), 4, MPI_INT64_T, MPI_MAX, comm, &request_));
}

bool StampVote::has_ended() { return request_ == MPI_REQUEST_NULL || has_completed(request_); }

void StampVote::wait() {
  if (request_ != MPI_REQUEST_NULL) check(PMPI_Wait(&request_, MPI_STATUS_IGNORE));
}

const char* StampVote::difference() const {
  const char* found =
      Stamp::from_bits(extremes_[0]).difference_from(Stamp::from_bits(-extremes_[1]));
  return found == nullptr && extremes_[2] != -extremes_[3] ? "length" : found;
}

}  // namespace allfold::mpi
