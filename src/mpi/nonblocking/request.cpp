#include "allfold/request.hpp"

#include "core/error.hpp"
#include "mpi/compression/terms.hpp"
#include "mpi/nonblocking/pending_reduction.hpp"
#include "mpi/status.hpp"

namespace allfold {

struct Request::State {
  const char* function;
  mpi::PendingReduction reduction;
  MPI_Request native = MPI_REQUEST_NULL;
  bool is_running = false;

  void finish(int status) {
    is_running = false;
    named(function, [&] {
      mpi::check(status);
      reduction.write_result();
    });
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
  if (state_->native != MPI_REQUEST_NULL) PMPI_Request_free(&state_->native);
}

void Request::start() {
  if (state_ && state_->is_running) {
    fail(ErrorCode::invalid_argument, "start: the request is still running");
  }
  if (!state_ || state_->native == MPI_REQUEST_NULL) {
    fail(ErrorCode::invalid_argument, "start: the request is not persistent");
  }
  named(state_->function, [&] {
    state_->reduction.read_input();
    mpi::check(PMPI_Start(&state_->native));
  });
  state_->is_running = true;
}

void Request::wait() {
  if (state_ && state_->is_running) state_->finish(PMPI_Wait(&state_->native, MPI_STATUS_IGNORE));
}

bool Request::test() {
  if (!state_ || !state_->is_running) return true;
  int is_done = 0;
  const int status = PMPI_Test(&state_->native, &is_done, MPI_STATUS_IGNORE);
  if (is_done != 0 || status != MPI_SUCCESS) state_->finish(status);
  return is_done != 0;
}

template <class Arguments>
Request DeferredReductions::make(const char* function, const Arguments& arguments,
                                 const Options& options) const {
  Request request;
  named(function, [&] {
    mpi::compression::require_no_tolerance(options, "a nonblocking or persistent call");
    // NOLINTNEXTLINE(modernize-make-unique): a pending reduction cannot be moved into place.
    request.state_.reset(new Request::State{function, {arguments, {comm_, options}}});
    Request::State& state = *request.state_;
    state.native =
        is_persistent_ ? state.reduction.make_persistent(MPI_INFO_NULL) : state.reduction.start();
    state.is_running = !is_persistent_;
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
