#include "mpi/compression/compressed_call.hpp"

#include <atomic>

#include "memory/fill_payload.hpp"
#include "mpi/compression/sample.hpp"
#include "mpi/compression/vote.hpp"
#include "mpi/device/staging.hpp"
#include "mpi/network/executor.hpp"
#include "mpi/tuning/routing.hpp"
#include "schedule/compressed.hpp"

namespace allfold::mpi::compression {
namespace {

/// A chunk and its streams stay in one core's cache, and an MPI often sends them without a
/// handshake.
constexpr Bytes chunk_for_one_thread{256 << 10};
constexpr Bytes chunk_for_threads{1 << 20};
/// From here on, a sample takes a negligible part of a call's time.
constexpr Bytes least_sampled_size{2 << 20};

constinit std::atomic<std::size_t> compressed_calls{0};
constinit std::atomic<std::size_t> bytes_sent{0};
constinit std::atomic<std::size_t> plain_bytes{0};

class BoundedCoder final : public StreamCoder {
 public:
  BoundedCoder(const codec::Grid& grid, std::optional<Op> op, int threads)
      : grid_{grid}, op_{op ? op->builtin() : no_op}, threads_{threads} {}

  [[nodiscard]] Bytes capacity(Count count) const override {
    const Bytes single = codec::max_stream_size(grid_, count);
    return op_ == no_op ? single : std::max(single, codec::max_sum_size(grid_, count));
  }
  Bytes encode(const std::byte* units, Count count, Room out) const override {
    return codec::encode(grid_, {units, size(count)}, out, threads_);
  }
  Bytes combine(Stream left, Stream right, Count count, Room out) const override {
    return codec::combine(grid_, op_, count, left, right, out, threads_);
  }
  Bytes combine_with_units(Stream stream, const std::byte* units, Count count,
                           Room out) const override {
    return codec::combine_with_values(grid_, op_, stream, {units, size(count)}, out, threads_);
  }
  void decode(Stream stream, std::byte* units, Count count) const override {
    codec::decode(grid_, stream, {units, size(count)}, threads_);
  }
  void decode_combined(Stream left, Stream right, std::byte* units, Count count) const override {
    codec::decode_combined(grid_, op_, left, right, {units, size(count)}, threads_);
  }

 private:
  [[nodiscard]] std::size_t size(Count count) const {
    return (count * size_of({grid_.scalar})).value();
  }

  codec::Grid grid_;
  BuiltinOp op_;
  int threads_;
};

bool is_full_width(Scalar scalar) { return scalar == Scalar::float32 || scalar == Scalar::float64; }

/// Whether the call may run uncompressed if its data does not shrink. A plain sum of more than two
/// operands rounds more than once, which the bound does not allow for.
bool is_worth_sampling(const Terms& terms, const Outcome& outcome, int ranks) {
  const bool rounds_once = !terms.op || !terms.op->is(sum) || ranks == 2;
  return rounds_once && is_full_width(outcome.scalar) && outcome.size >= least_sampled_size;
}

void run_streams(const Call& call, memory::Payload& plain, const BoundedCoder& coder,
                 const Outcome& outcome, const CommunicatorState& state, Link& link) {
  Window window{plain, call, state.rank(), state.size()};
  if (window.longest().is_zero()) return;
  const Bytes unit = plain.unit_size();
  const schedule::Plan plan = schedule::choose_compressed(
      {.kind = call.kind, .root = call.root, .units = outcome.size / unit, .unit_size = unit},
      state.size(), state.network().wish(), Count{codec::chunk_length},
      (outcome.has_threads ? chunk_for_threads : chunk_for_one_thread) / unit);
  const schedule::Schedule steps =
      schedule::build_compressed(plan.shape, state.size(), state.rank(), call.in_place);
  const Traffic traffic = execute(plan, steps, window, link, coder);
  ++compressed_calls;
  bytes_sent += traffic.sent;
  plain_bytes += traffic.plain;
}

/// Gives false on all ranks, with nothing touched, if the data is better sent as it is.
bool run_compressed(const Call& call, const Terms& terms, const Outcome& outcome,
                    const Options& options, const CommunicatorState& state, Link& link) {
  const Element element{outcome.scalar};
  memory::ElementPayload host{sum, element};  // It only reads and writes, so any op will do.
  const auto staged = stage(host, element, call, state.size(), options);
  memory::Payload& plain = staged ? static_cast<memory::Payload&>(*staged) : host;
  const codec::Grid grid = grid_for(terms, outcome.scalar, state.size());
  return with_staging(staged.get(), [&] {
    if (is_worth_sampling(terms, outcome, state.size()) &&
        !samples_shrink(call, plain, grid, state.size(), link.handle())) {
      return false;
    }
    run_streams(call, plain, {grid, terms.op, terms.threads}, outcome, state, link);
    return true;
  });
}

bool compress_as_ordered(const Call& call, std::optional<Op> op, const Options& options,
                         CommunicatorState& state) {
  const Terms terms{{options.error_bound, options.fill},
                    op,
                    options.reproducible || settings().reproducible,
                    options.threads};
  if (state.size() == 1) {
    require_compressible(call.kind, terms, scalar_in(call), 1);
    return false;
  }
  state.set_up();
  Link* link = state.network().link(false);
  if (link == nullptr) fail(ErrorCode::out_of_memory, "no communicator context could be had");
  link->require_usable();
  // The vote comes first, so that a rank with a bad bound leaves none waiting.
  const Outcome outcome = hold_vote(call, terms, state, link->handle());
  require_agreement(outcome, call, terms, link->handle());
  require_compressible(call.kind, terms, outcome.scalar, state.size());
  return outcome.scalar == Scalar::none ||
         run_compressed(call, terms, outcome, options, state, *link);
}

/// The size that the threshold applies to, if this rank knows it. Then all do.
std::optional<Bytes> shared_size(const Call& call, int ranks) {
  if (call.kind == Collective::gather || call.kind == Collective::scatter) {
    if (call.shares_vary) return {};
    const ConstBuffer own = call.kind == Collective::gather ? call.send : ConstBuffer(call.receive);
    return own.size().times(ranks);
  }
  return std::max(call.send.size(), call.receive.size());
}

bool compress_if_it_pays(const Call& call, std::optional<Op> op, CommunicatorState& state) {
  const Policy& policy = state.policy();
  Terms terms{
      {op ? policy.reduction_bound : policy.move_bound, policy.fill}, op, settings().reproducible};
  const bool always = settings().compress_always || tuning::compresses(call, state) == true;
  const Bytes least = always ? Bytes{1} : Policy::threshold;
  // A mover's types may differ between ranks, as MPI_PACKED matches any, so only the vote can tell.
  if (!terms.tolerance.bound || state.is_inter() || state.size() == 1 ||
      !can_compress(call.kind, terms, state.size()) || (op && !is_full_width(scalar_in(call))) ||
      shared_size(call, state.size()).value_or(least) < least) {
    return false;
  }
  if (!state.try_set_up()) return false;
  const bool pays =
      always || tuning::compresses(call, state).value_or(state.network().spans_nodes());
  Link* link = pays ? state.network().link(true) : nullptr;
  if (link == nullptr) return false;
  link->require_usable();
  const Outcome outcome = hold_vote(call, terms, state, link->handle());
  if (!outcome.terms_agree || !outcome.sizes_agree || !is_full_width(outcome.scalar) ||
      outcome.size < least) {
    return false;
  }
  // A communicator may carry floats beside the doubles that its fill value is meant for.
  if (policy.fill && !memory::is_within_range(*policy.fill, outcome.scalar))
    terms.tolerance.fill.reset();
  return run_compressed(call, terms, outcome, {}, state, *link);
}

}  // namespace

bool try_compressed(const Call& call, std::optional<Op> op, const Caller& caller,
                    CommunicatorState& state) {
  return caller.native != nullptr ? compress_if_it_pays(call, op, state)
                                  : compress_as_ordered(call, op, caller.options, state);
}

Savings take_savings() {
  return {compressed_calls.exchange(0), {bytes_sent.exchange(0), plain_bytes.exchange(0)}};
}

}  // namespace allfold::mpi::compression
