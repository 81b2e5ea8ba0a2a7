#include "engine/plan.hpp"

#include "codec/codec.hpp"
#include "engine/payloads.hpp"
#include "memory/device/device.hpp"
#include "memory/fill_payload.hpp"
#include "schedule/compressed.hpp"

namespace allfold::engine {
namespace {

/// Fits a slot of any channel. Nodes differ in size, and all must choose alike.
constexpr Bytes largest_unit_within_nodes{32 << 10};
/// A chunk and its streams stay in one core's cache, and an MPI often sends them without a
/// handshake.
constexpr Bytes chunk_for_one_thread{256 << 10};
constexpr Bytes chunk_for_threads{1 << 20};

bool is_full_width(Scalar scalar) { return scalar == Scalar::float32 || scalar == Scalar::float64; }

Form form_for(const Signature& call) {
  if (only_moves(call.kind)) return Form::bytes;
  if (!call.op || call.element == Element{}) return Form::items;
  const std::optional<double> fill = call.tolerance.fill;
  if (fill && memory::takes_fill(*call.op, call.element, *fill)) return Form::filled;
  const bool is_narrow =
      call.element == Element{Scalar::float16} || call.element == Element{Scalar::bfloat16};
  if (is_narrow && call.averages) return Form::widened;
  if (call.reproducible) return Form::reproducible;
  // Two operands are rounded only once anyway.
  const bool rounds_often = call.operands > 2 && (call.op == sum || call.op == prod);
  return is_narrow && rounds_often ? Form::widened : Form::elements;
}

const schedule::Rule* rule_for(const Facts& team, const Signature& call) {
  const schedule::Tuning* table = team.options->tuning.get();
  return table != nullptr && !call.shares_vary ? table->rule_for(call.kind, call.size) : nullptr;
}

Bytes least_compressed(const Facts& team, const Signature& call) {
  const schedule::Rule* rule = rule_for(team, call);
  const bool always =
      team.options->compresses_always || (rule != nullptr && rule->compresses == true);
  return always ? Bytes{1} : compression_threshold;
}

bool compresses(const Facts& team, const Signature& call) {
  if (!call.tolerance.bound) return false;
  if (call.client == Client::library) return true;
  const schedule::Rule* rule = rule_for(team, call);
  const bool spans_nodes = team.map->nodes() > 1;
  const bool pays = team.options->compresses_always ||
                    (rule != nullptr ? rule->compresses.value_or(spans_nodes) : spans_nodes);
  // A mover's types may differ between ranks, as MPI_PACKED matches any, so only a poll can tell.
  const bool may_be_floats =
      only_moves(call.kind) || (!call.element.is_pair() && is_full_width(call.element.value));
  return pays && may_be_floats && team.link != LinkState::refused &&
         obstacle_to_compression(call) == nullptr &&
         (has_private_sizes(call.kind, call.shares_vary) ||
          call.whole >= least_compressed(team, call));
}

bool polls(const Signature& call) {
  return call.whole >= least_sampled_size || has_private_sizes(call.kind, call.shares_vary) ||
         (only_moves(call.kind) && call.client == Client::drop_in);
}

bool is_tuned_away(const Facts& team, const Signature& call, Form form) {
  const schedule::Rule* rule = rule_for(team, call);
  return rule != nullptr && rule->forwards && call.timing == Timing::blocking &&
         (form == Form::bytes || (form == Form::elements && call.is_trusted_elsewhere));
}

bool asks_devices(const Facts& team, const Signature& call, Form form) {
  const DeviceTuning& tuning = team.options->devices;
  if (call.whole < tuning.threshold || call.averages || call.kind == Collective::alltoall)
    return false;
  switch (form) {
    // Without IPC a mover gains nothing. In the drop-in its ranks may state different sizes.
    case Form::bytes:
      return tuning.tries_ipc && call.client == Client::library &&
             !has_private_sizes(call.kind, call.shares_vary);
    case Form::elements:
    case Form::widened: return memory::device_computes(call.element);
    case Form::reproducible: return call.operands == 2;
    case Form::reproducible_at_once:
      return std::cmp_less_equal(call.operands, memory::DeviceJob::max_strips);
    default: return false;
  }
}

bool try_node(const Facts& team, const Signature& call, Route& route) {
  if (team.channel == nullptr || team.map->nodes() > 1) return false;
  const bool at_once = route.form == Form::reproducible && call.operands > 2 &&
                       node::may_fold_at_once(*team.channel, call.kind, call.whole) &&
                       memory::SumPayload::reproducible_at_once(call.element.value);
  if (at_once) route.form = Form::reproducible_at_once;
  const auto [units, unit_size] = wire_size_of(call, route.form);
  const auto algorithm = node::choose(*team.channel, {call.kind, units * unit_size, unit_size,
                                                      call.shares_vary, at_once, call.commutes});
  if (!algorithm) return false;
  route.path = Path::node;
  route.node_algorithm = *algorithm;
  route.asks_devices = !route.is_token && asks_devices(team, call, route.form);
  return true;
}

schedule::Choice choose_schedule(const Facts& team, const Signature& call, Form form) {
  const auto [units, unit_size] = wire_size_of(call, form);
  const schedule::Problem problem{
      .kind = call.kind,
      .root = call.root,
      .units = units,
      .unit_size = unit_size,
      .commutes = call.commutes,
      .shares_vary = call.shares_vary,
      .may_use_nodes = team.channel != nullptr && unit_size <= largest_unit_within_nodes};
  const TeamOptions& options = *team.options;
  return schedule::choose(problem, *team.map,
                          options.tuning ? options.tuning->wish_for(problem) : options.wish);
}

/// A call that runs behind the program's back must need neither its thread nor its presence.
bool can_run_in_background(const Facts& team, const Signature& call, const Route& route) {
  if (call.has_user_op()) return false;
  if (!route.needs_link()) return true;
  if (route.compresses && !team.is_thread_safe) {
    fail(ErrorCode::invalid_argument,
         "a nonblocking or persistent call with an error_bound needs MPI_THREAD_MULTIPLE on all "
         "ranks");
  }
  return team.is_thread_safe && (team.link != LinkState::unopened || route.compresses ||
                                 call.timing == Timing::persistent);
}

}  // namespace

Signature token_for(const Signature& call) {
  const Collective kind = call.kind == Collective::barrier ? Collective::allreduce : call.kind;
  Signature token{.kind = kind, .timing = call.timing, .client = call.client, .root = call.root};
  token.size = token.whole = Bytes{1};
  if (!only_moves(kind)) {
    token.op = max;
    token.element = {Scalar::uint8};
  }
  return token;
}

[[gnu::flatten]] Route plan(const Facts& team, const Signature& given) {
  const auto forward = [&](Reason reason) {
    if (given.client == Client::library && given.tolerance.bound)
      fail(ErrorCode::out_of_memory, "a call with an error_bound needs a communicator context");
    return Route{reason, form_for(given)};
  };
  const bool is_barrier = given.kind == Collective::barrier;
  const bool is_drop_in = given.client == Client::drop_in;
  if (team.lack == Reason::intercommunicator) return forward(team.lack);
  // In the library, a rank with nothing to move must still show that to one that has something.
  if (team.ranks == 1 || (given.is_empty() && is_drop_in && !is_barrier)) return {};
  if (team.lack != Reason::served) return forward(team.lack);

  Route route{.is_token = given.is_empty()};
  std::optional<Signature> token;
  const Signature& call = route.is_token ? token.emplace(token_for(given)) : given;
  route.form = form_for(call);
  route.compresses = compresses(team, call);
  route.polls = route.compresses && polls(call);
  const bool may_forward = is_drop_in && !route.compresses;
  if (may_forward && !is_barrier && is_tuned_away(team, call, route.form))
    return forward(Reason::mpi_is_faster);
  // A rank knows only where its own buffers lie, and a vote would slow every call down.
  if (may_forward && !is_barrier && only_moves(call.kind) && team.moves_device_memory)
    return forward(Reason::cuda_aware_mpi);

  if (!try_node(team, call, route)) {
    route.path = Path::messages;
    route.choice = choose_schedule(team, call, route.form);
    const bool is_flat_barrier =
        is_barrier && !route.choice.shape.is_hierarchical && !team.options->wish.algorithm;
    if (may_forward && (route.choice.mpi_is_level || is_flat_barrier))
      return forward(Reason::mpi_is_faster);
  }
  if (route.needs_link() && team.link == LinkState::refused) return forward(Reason::no_resources);
  if (call.timing != Timing::blocking && !can_run_in_background(team, call, route))
    return {Reason::nonblocking, form_for(given)};
  return route;
}

std::optional<schedule::Choice> plan_streams(const Facts& team, const Signature& call,
                                             const Census& census) {
  if (!census.ranks_agree || census.scalar == Scalar::none) return {};
  if (call.client == Client::drop_in &&
      (!is_full_width(census.scalar) || census.whole < least_compressed(team, call))) {
    return {};
  }
  // A plain sum of more than two operands rounds more than once, which the bound does not allow
  // for.
  const bool rounds_once = call.op != sum || call.operands == 2;
  if (!census.shrinks && census.whole >= least_sampled_size && rounds_once &&
      is_full_width(census.scalar)) {
    return {};
  }
  const Bytes unit = size_of({census.scalar});
  return schedule::choose_compressed(
      {.kind = call.kind, .root = call.root, .units = census.whole / unit, .unit_size = unit},
      *team.map, team.options->wish, Count{codec::chunk_length},
      (census.has_threads ? chunk_for_threads : chunk_for_one_thread) / unit);
}

}  // namespace allfold::engine
