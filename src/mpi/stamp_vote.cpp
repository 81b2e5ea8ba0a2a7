#include "mpi/stamp_vote.hpp"

#include "mpi/progress.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {

StampVote::StampVote(const CheckedCall& checked, MPI_Comm comm) {
  const std::int64_t bits = engine::stamp_of(checked.signature, checked.call, checked.terms).bits();
  const auto size = narrow<std::int64_t>(checked.signature.size.value());
  const bool has_a_type = static_cast<std::uint8_t>(bits) != Stamp::any_type;
  extremes_ = {bits, -bits, has_a_type ? -bits : INT64_MIN + 1, size, -size};
  check(PMPI_Iallreduce(MPI_IN_PLACE, extremes_.data(), narrow<int>(extremes_.size()), MPI_INT64_T,
                        MPI_MAX, comm, &request_));
}

bool StampVote::has_ended() { return request_ == MPI_REQUEST_NULL || has_completed(request_); }

const char* StampVote::difference() const {
  const Stamp highest = Stamp::from_bits(extremes_[0]);
  const char* found = highest.difference_from(Stamp::from_bits(-extremes_[1]));
  if (found == nullptr && extremes_[2] != INT64_MIN + 1)
    found = highest.difference_from(Stamp::from_bits(-extremes_[2]));
  return found == nullptr && extremes_[3] != -extremes_[4] ? "length" : found;
}

}  // namespace allfold::mpi
