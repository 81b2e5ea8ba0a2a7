#include "allfold/request.hpp"

#include "mpi/collectives.hpp"
#include "mpi/progress.hpp"
#include "mpi/stamp_vote.hpp"

namespace allfold {
namespace {

[[noreturn]] void refuse_difference(const char* difference) {
  fail(ErrorCode::mismatch, "the ranks differ in the {}", difference);
}

}  // namespace

struct Request::State {
  State(const char* name, bool persists) : function{name}, is_persistent{persists} {}

  const char* function;
  bool is_persistent;
  bool is_running = false;
  std::shared_ptr<mpi::PreparedCall> call;
  std::optional<mpi::StampVote> vote;  ///< Until the ranks of a forwarded call are known to agree.
  bool is_abandoned = false;

  bool progress() {
    if (vote) {
      if (!vote->has_ended()) return false;
      if (const char* difference = vote->difference()) abandon(difference);
      vote.reset();
    }
    is_running = false;  // In case it throws.
    is_running = !call->progress();
    return !is_running;
  }

  /// MPI cannot cancel a collective, and one on which the ranks disagree may never end. To complete
  /// it would hand its own error to a handler that ends the job.
  [[noreturn]] void abandon(const char* difference) {
    is_running = false;
    is_abandoned = true;
    mpi::comes_true_within(std::chrono::seconds{1}, [&] {
      int is_done = 0;
      return PMPI_Request_get_status(call->forwarded()->request(), &is_done, MPI_STATUS_IGNORE) !=
                 MPI_SUCCESS ||
             is_done != 0;
    });
    refuse_difference(difference);
  }
};

Request::Request() noexcept = default;
Request::Request(Request&& other) noexcept = default;

Request& Request::operator=(Request&& other) noexcept {
  Request former{std::move(other)};
  std::swap(state_, former.state_);
  return *this;
}

Request::~Request() {
  if (!state_) return;
  int has_ended = 0;
  PMPI_Finalized(&has_ended);
  try {
    wait();
  } catch (...) {  // NOLINT(bugprone-empty-catch): only `wait` can report an error.
  }
  // A request in `main` easily outlives MPI_Finalize, after which no handle may be freed. MPI still
  // has the memory of an abandoned one.
  if (has_ended != 0 || state_->is_abandoned) std::ignore = state_.release();
}

void Request::start() {
  if (state_ && state_->is_running)
    fail(ErrorCode::invalid_argument, "start: the request is still running");
  if (!state_ || !state_->is_persistent)
    fail(ErrorCode::invalid_argument, "start: the request is not persistent");
  named(state_->function, [&] { state_->call->start(); });
  state_->is_running = true;
}

void Request::wait() {
  if (!state_ || !state_->is_running) return;
  named(state_->function, [&] { mpi::wait_until([&] { return state_->progress(); }); });
}

bool Request::test() {
  if (!state_ || !state_->is_running) return true;
  return named(state_->function, [&] {
    if (state_->progress()) return true;
    mpi::Progress{}.poke();
    return false;
  });
}

template <class Arguments>
Request DeferredCollectives::issue(const char* function, const Arguments& arguments,
                                   const Options& options) const {
  const mpi::Caller caller{comm_, options, nullptr,
                           is_persistent_ ? Timing::persistent : Timing::nonblocking};
  Request request;
  request.state_ = std::make_unique<Request::State>(function, is_persistent_);
  Request::State& state = *request.state_;
  named(function, [&] {
    if (is_persistent_) {
      // MPI lets this wait for the other ranks, and the starts then cost nothing more.
      mpi::StampVote vote{{arguments, caller, mpi::CommunicatorState::of(comm_)}, comm_};
      mpi::wait_until([&] { return vote.has_ended(); });
      if (const char* difference = vote.difference()) refuse_difference(difference);
    }
    state.call = mpi::defer(arguments, caller).call;
    state.is_running = !is_persistent_;
    if (state.is_running && state.call->forwarded() != nullptr)
      state.vote.emplace(state.call->checked(), comm_);
  });
  return request;
}

template Request DeferredCollectives::issue(const char*, const mpi::ReductionArguments&,
                                            const Options&) const;
template Request DeferredCollectives::issue(const char*, const mpi::MoveArguments&,
                                            const Options&) const;

}  // namespace allfold
