#include "mpi/arguments.hpp"

namespace allfold::mpi {

Shares Amount::listed_shares(int ranks, Count& total) const {
  if (counts.is_null() || (displacements.is_given() && displacements.is_null())) {
    fail(ErrorCode::invalid_argument, "the array of {} is null",
         counts.is_null() ? "counts" : "displacements");
  }
  std::vector<Shares::Share> listed;
  listed.reserve(ranks);
  total = {};
  for (int rank = 0; rank < ranks; ++rank) {
    if (counts[rank].is_negative()) {
      fail(ErrorCode::invalid_count, "counts[{}] is {}, but must not be negative", rank,
           counts[rank].as_signed());
    }
    const Integer first = displacements.is_given() ? displacements[rank] : Integer{total.value()};
    listed.push_back({counts[rank].as_count(), first.as_signed()});
    total += listed.back().count;
  }
  return Shares{std::move(listed)};
}

void refuse_root(int root, int ranks) {
  fail(ErrorCode::invalid_root, "root is {}, but the communicator has {} ranks", root, ranks);
}

}  // namespace allfold::mpi
