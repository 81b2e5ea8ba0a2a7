#include "rma/epochs.hpp"

#include <algorithm>
#include <numeric>

#include "mpi/status.hpp"

namespace allfold::mpi::rma {

Epochs::Epochs(const Peers& peers)
    : group_{peers.group()}, numbers_(peers.size()), targets_(peers.size()) {
  std::iota(numbers_.begin(), numbers_.end(), 0);
}

bool Epochs::locks_any() const {
  return locks_all() || std::ranges::any_of(targets_, [](const Target& target) {
           return target.mode == Mode::lock;
         });
}

void Epochs::translate(MPI_Group group, std::vector<int>& ranks) const {
  if (group == MPI_GROUP_NULL) fail(ErrorCode::invalid_group, "the group is null");
  int size = 0;
  check(PMPI_Group_size(group, &size));
  ranks.assign(size, MPI_UNDEFINED);
  if (size != 0 && std::cmp_less_equal(size, numbers_.size())) {
    check(PMPI_Group_translate_ranks(group, size, numbers_.data(), group_, ranks.data()));
  }
  if (std::ranges::find(ranks, MPI_UNDEFINED) != ranks.end()) {
    fail(ErrorCode::invalid_group, "the group has a process that is not one of the window's {}",
         numbers_.size());
  }
}

void Epochs::pass_fence(bool opens) {
  ++serial_;
  if (!locks_all()) all_.store(opens ? Mode::fence : Mode::none, std::memory_order_relaxed);
}

void Epochs::begin_start() {
  end_fence();
  ++serial_;
  is_started_ = true;
  for (const int target : started_) {
    targets_[target].mode.store(Mode::start, std::memory_order_relaxed);
    ++targets_[target].starts;
  }
}

void Epochs::end_start() {
  is_started_ = false;
  for (const int target : started_)
    targets_[target].mode.store(Mode::none, std::memory_order_relaxed);
}

void Epochs::begin_lock(int target, bool is_exclusive, bool skips_lock) {
  end_fence();
  Target& own = targets_[target];
  own.is_exclusive = is_exclusive;
  own.skips_lock = skips_lock;
  own.confirmed.store(skips_lock ? serial_ : 0, std::memory_order_relaxed);
  own.mode.store(Mode::lock, std::memory_order_relaxed);
}

void Epochs::begin_lock_all(bool skips_locks) {
  ++serial_;
  skips_all_locks_ = skips_locks;
  all_.store(Mode::lock, std::memory_order_relaxed);
}

}  // namespace allfold::mpi::rma
