#include "mpi/diagnosis/watch.hpp"

#include <chrono>
#include <numeric>

#include "core/settings.hpp"
#include "mpi/progress.hpp"
#include "mpi/startup.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi::diagnosis {
namespace {

using Duration = std::chrono::duration<double>;

/// MPICH has about 2,000 contexts, and they are the program's.
constinit engine::Quota watch_contexts{64};
/// A communicator that is used less never gets a duplicate.
constexpr std::size_t calls_before_duplicating = 4;
/// How long the ranks that are there have to say so.
constexpr Duration time_to_answer{0.5};

constexpr const char* left_early =
    "a rank gave up waiting before the last one arrived (ALLFOLD_TIMEOUT)";

}  // namespace

// MPI may still have unfinished requests on the memory of a watch that has given up.
Watch& Watch::of(CommunicatorState& state) {
  if (!state.watch) {
    const auto end = [](const Watch* watch) {
      if (!watch->failure_) delete watch;
    };
    state.watch = {new Watch{state}, end};
  }
  return *state.watch;
}

Watch::Watch(const CommunicatorState& state)
    : user_{state.handle()}, is_inter_{state.is_inter()}, roster_{state.rank(), state.size()} {}

Watch::~Watch() {
  int finished = 0;
  PMPI_Finalized(&finished);
  if (own_ != MPI_COMM_NULL && finished == 0) PMPI_Comm_free(&own_);
}

void Watch::await_everyone() {
  if (failure_) {
    fail(failure_->code(), "the communicator is unusable since an earlier call: {}",
         failure_->what());
  }
  try {
    meet();
  } catch (const Error& error) {
    failure_ = error;
    throw;
  }
}

// The barrier that a rank has given up on still completes for the others, so a second one follows.
void Watch::meet() {
  const bool is_timed = settings().timeout.count() > 0;
  if (++calls_ == 1) {
    if (is_inter_ && is_timed) {
      // On an intercommunicator, a barrier vouches for the remote group only.
      for (int barrier = 0; barrier < 3; ++barrier) {
        pass_plain_barrier(
            "not all ranks have arrived at the intercommunicator's first collective "
            "within ALLFOLD_TIMEOUT");
      }
    }
    if (is_inter_) merge_groups();
    vote_.emplace(everyone(), roster_);
  }
  if (is_timed && own_ != MPI_COMM_NULL) {
    pass_own_barrier();
    pass_own_barrier();
  } else if (is_timed) {
    call_the_roll();
    pass_plain_barrier(left_early);
    if (calls_ == calls_before_duplicating) duplicate();
  }
  if (vote_) vote_->wait();
  vote_.reset();
}

void Watch::merge_groups() {
  const int rank = roster_.self();
  const int size = roster_.size();
  int remote_size = 0;
  int merged_rank = 0;
  check(PMPI_Comm_remote_size(user_, &remote_size));
  check(PMPI_Intercomm_merge(user_, 0, &own_));
  check(PMPI_Comm_rank(own_, &merged_rank));
  roster_ = {rank, {merged_rank - rank, size}, {merged_rank == rank ? size : 0, remote_size}};
}

// A split, as MPI_Comm_dup would run the program's attribute callbacks.
void Watch::duplicate() {
  engine::Quota::Ticket ticket = watch_contexts.take();
  if (!all_agree(Ranks{user_}, ticket != nullptr)) return;
  check(PMPI_Comm_split(user_, 0, 0, &own_));
  ticket_ = std::move(ticket);
}

// A broadcast would pass through other ranks. MPIs send a scatterv straight from its root, so each
// of these completes exactly when its root has arrived.
void Watch::call_the_roll() {
  const int size = roster_.size();
  roll_.resize(2 * static_cast<std::size_t>(size));
  ones_.resize(size, 1);
  positions_.resize(size);
  std::iota(positions_.begin(), positions_.end(), size);
  std::vector<MPI_Request> requests(size);
  for (int root = 0; root < size; ++root) {
    check(PMPI_Iscatterv(roll_.data(), ones_.data(), positions_.data(), MPI_BYTE, &roll_[root], 1,
                         MPI_BYTE, root, user_, &requests[root]));
  }
  int next = 0;
  const bool all_came = comes_true_within(settings().timeout, [&] {
    if (vote_) vote_->is_over();
    while (next < size && has_completed(requests[next])) ++next;
    return next == size;
  });
  if (all_came) return;
  std::vector<char> present(size);
  for (int root = 0; root < size; ++root) present[root] = has_completed(requests[root]) ? 1 : 0;
  time_out(present);
}

void Watch::pass_plain_barrier(const char* complaint) const {
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Ibarrier(user_, &request));
  if (!comes_true_within(settings().timeout, [&] { return has_completed(request); })) {
    fail(ErrorCode::timeout, "{}", complaint);
  }
}

// The only messages on `own_` say "I am here, and I give up". Whoever hears one does the same.
void Watch::pass_own_barrier() {
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Ibarrier(own_, &request));
  int is_called = 0;
  const bool is_over = comes_true_within(settings().timeout, [&] {
    check(PMPI_Iprobe(MPI_ANY_SOURCE, 0, own_, &is_called, MPI_STATUS_IGNORE));
    return is_called != 0 || has_completed(request);
  });
  if (is_over && is_called == 0) return;
  for (int process = 0; process < roster_.size(); ++process) {
    MPI_Request note = MPI_REQUEST_NULL;
    check(PMPI_Isend(nullptr, 0, MPI_BYTE, process, 0, own_, &note));
    check(PMPI_Request_free(&note));
  }
  std::vector<char> present(roster_.size());
  comes_true_within(time_to_answer, [&] {
    hear_who_is_there(present);
    return std::ranges::count(present, 0) == 0;
  });
  time_out(present);
}

void Watch::hear_who_is_there(std::vector<char>& present) const {
  for (;;) {
    int found = 0;
    MPI_Status status{};
    check(PMPI_Iprobe(MPI_ANY_SOURCE, 0, own_, &found, &status));
    if (found == 0) return;
    check(PMPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, 0, own_, MPI_STATUS_IGNORE));
    present[status.MPI_SOURCE] = 1;
  }
}

void Watch::time_out(std::span<const char> present) const {
  std::vector<int> absent;
  for (int process = 0; process < roster_.size(); ++process) {
    if (present[process] == 0 && process != roster_.self()) absent.push_back(process);
  }
  if (absent.empty()) fail(ErrorCode::timeout, "{}", left_early);
  fail(ErrorCode::timeout, "{} did not arrive within {} s (ALLFOLD_TIMEOUT); this is {}",
       roster_.name(absent), settings().timeout.count(), roster_.name(roster_.self()));
}

}  // namespace allfold::mpi::diagnosis
