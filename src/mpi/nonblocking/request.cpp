#include "allfold/request.hpp"

#include "core/error.hpp"
#include "mpi/compression/terms.hpp"
#include "mpi/nonblocking/pending_reduction.hpp"
#include "mpi/nonblocking/stamp_vote.hpp"
#include "mpi/progress.hpp"
#include "mpi/stamping.hpp"
#include "mpi/status.hpp"

namespace allfold {
namespace {

[[noreturn]] void refuse_difference(const char* difference) {
  fail(ErrorCode::mismatch, "the ranks differ in the {}", difference);
}

}  // namespace

struct Request::State {
  const char* function;
  mpi::PendingReduction reduction;
  std::optional<mpi::StampVote> vote;  ///< Until the ranks are known to agree.
  MPI_Request native = MPI_REQUEST_NULL;
  bool is_running = false;
  bool is_abandoned = false;

  void complete(bool waits) {
    if (vote) {
      if (waits) vote->wait();
      if (!vote->has_ended()) return;
      if (const char* difference = vote->difference()) abandon(difference);
      vote.reset();
    }
    int is_done = 1;
    const int status = waits ? PMPI_Wait(&native, MPI_STATUS_IGNORE)
                             : PMPI_Test(&native, &is_done, MPI_STATUS_IGNORE);
    if (is_done == 0 && status == MPI_SUCCESS) return;
    is_running = false;
    mpi::check(status);
    reduction.write_result();
  }

  /// MPI cannot cancel a collective, and one on which the ranks disagree may never end. To complete
  /// it would hand its own error to a handler that ends the job.
  [[noreturn]] void abandon(const char* difference) {
    is_running = false;
    is_abandoned = true;
    mpi::comes_true_within(std::chrono::seconds{1}, [&] {
      int is_done = 0;
      return PMPI_Request_get_status(native, &is_done, MPI_STATUS_IGNORE) != MPI_SUCCESS ||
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
  if (has_ended != 0 && !state_->is_running) {
    // A request in `main` easily outlives MPI_Finalize, after which no handle may be freed.
    std::ignore = state_.release();
    return;
  }
  try {
    wait();
  } catch (...) {  // NOLINT(bugprone-empty-catch): only `wait` can report an error.
  }
  if (state_->is_abandoned) {
    std::ignore = state_.release();  // MPI still has its memory.
  } else if (state_->native != MPI_REQUEST_NULL) {
    PMPI_Request_free(&state_->native);
  }
}

void Request::start() {
  if (state_ && state_->is_running) {
    fail(ErrorCode::invalid_argument, "start: the request is still running");
  }
  if (!state_ || state_->native == MPI_REQUEST_NULL || state_->is_abandoned) {
    fail(ErrorCode::invalid_argument, "start: the request is not persistent");
  }
  named(state_->function, [&] {
    state_->reduction.read_input();
    mpi::check(PMPI_Start(&state_->native));
  });
  state_->is_running = true;
}

void Request::wait() {
  if (state_ && state_->is_running) named(state_->function, [&] { state_->complete(true); });
}

bool Request::test() {
  if (state_ && state_->is_running) named(state_->function, [&] { state_->complete(false); });
  return !state_ || !state_->is_running;
}

template <class Arguments>
Request DeferredReductions::make(const char* function, const Arguments& arguments,
                                 const Options& options) const {
  Request request;
  named(function, [&] {
    mpi::compression::require_no_tolerance(options, "a nonblocking or persistent call");
    // NOLINTNEXTLINE(modernize-make-unique): a pending reduction cannot be moved into place.
    request.state_.reset(new Request::State{function, {arguments, {comm_, options}}, {}});
    Request::State& state = *request.state_;
    const auto start_vote = [&] {
      const mpi::CheckedReduction& checked = state.reduction.checked();
      state.vote.emplace(mpi::stamp_of(checked, options, size_), checked.call.send.size(), comm_);
    };
    if (is_persistent_) {
      // MPI lets this wait for the other ranks, and the starts then cost nothing more.
      start_vote();
      state.vote->wait();
      if (const char* difference = state.vote->difference()) refuse_difference(difference);
      state.vote.reset();
      state.native = state.reduction.make_persistent(MPI_INFO_NULL);
    } else {
      state.native = state.reduction.start();
      state.is_running = true;
      if (size_ > 1) start_vote();
    }
  });
  return request;
}

using mpi::ReductionArguments;

Request DeferredReductions::allreduce(const void* send, void* receive, std::size_t count,
                                      const AnyType& type, const AnyOp& op,
                                      const Options& options) const {
  return make("allreduce",
              ReductionArguments{Collective::allreduce, send, receive, {count}, type, op}, options);
}

Request DeferredReductions::reduce(const void* send, void* receive, std::size_t count,
                                   const AnyType& type, const AnyOp& op, int root,
                                   const Options& options) const {
  return make("reduce",
              ReductionArguments{Collective::reduce, send, receive, {count}, type, op, root},
              options);
}

Request DeferredReductions::reduce_scatter_block(const void* send, void* receive, std::size_t count,
                                                 const AnyType& type, const AnyOp& op,
                                                 const Options& options) const {
  return make("reduce_scatter_block",
              ReductionArguments{Collective::reduce_scatter, send, receive, {count}, type, op},
              options);
}

Request DeferredReductions::reduce_scatter(const void* send, void* receive,
                                           std::span<const std::size_t> counts, const AnyType& type,
                                           const AnyOp& op, const Options& options) const {
  detail::require_length("reduce_scatter", "counts", counts.size(), size_);
  const mpi::Amount amount{.counts = counts.data()};
  return make("reduce_scatter",
              ReductionArguments{Collective::reduce_scatter, send, receive, amount, type, op},
              options);
}

Request DeferredReductions::scan(const void* send, void* receive, std::size_t count,
                                 const AnyType& type, const AnyOp& op,
                                 const Options& options) const {
  return make("scan", ReductionArguments{Collective::scan, send, receive, {count}, type, op},
              options);
}

Request DeferredReductions::exscan(const void* send, void* receive, std::size_t count,
                                   const AnyType& type, const AnyOp& op,
                                   const Options& options) const {
  return make("exscan", ReductionArguments{Collective::exscan, send, receive, {count}, type, op},
              options);
}

}  // namespace allfold
