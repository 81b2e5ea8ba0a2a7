#include "node/collectives.hpp"

#include "core/divide.hpp"
#include "node/algorithms.hpp"
#include "node/short_fold.hpp"

namespace allfold::node {
namespace {

bool may_use_a_tree(const Channel& channel) {
  return channel.ranks() >= tree_from && !channel.is_on_device();
}

Algorithm fold_for(const Channel& channel, const Problem& problem) {
  using Algorithm::exchange, Algorithm::shared_out, Algorithm::tree;
  const auto ranks = static_cast<std::size_t>(channel.ranks());
  const bool can_share_out = ranks > 2 && problem.unit_size <= share_room(channel, ranks);
  if (!may_use_a_tree(channel) || problem.folds_at_once)
    return can_share_out && problem.size.times(ranks) > exchange_limit ? shared_out : exchange;
  // The lines that the busiest rank reads or takes over. Sharing out has two flags and a share for
  // each peer, and writes the share back.
  const std::size_t lines = divide_up(problem.size.value(), memory::cache_line);
  const std::size_t by_tree = (slots_read_in_tree(channel.ranks()) + 1) * lines;
  const Grid& grid = channel.grid();
  if (grid.dimensions().size() > 1 && problem.commutes && !is_scan(problem.kind) && can_share_out)
    return 4 * lines + grid.flags_awaited() < by_tree ? Algorithm::grid : tree;
  const std::size_t shared = 2 * (ranks - 1) * (1 + divide_up(lines, ranks)) + lines;
  return can_share_out && shared < by_tree ? shared_out : tree;
}

bool is_short(const Channel& channel, const Problem& problem) {
  return channel.ranks() < tree_from && !problem.shares_vary &&
         problem.size.value() <= Channel::shortest_host_piece &&
         problem.size.times(channel.ranks()) <= exchange_limit;
}

/// Whether several shares fit the cache line that each would otherwise take.
bool gathers_by_tree(const Channel& channel, const Problem& problem) {
  return may_use_a_tree(channel) && !problem.shares_vary &&
         problem.size <= Bytes{memory::cache_line / 4} &&
         problem.size.times(channel.ranks()) <= channel.max_slot_size();
}

Misfit run(Channel& channel, Algorithm algorithm, memory::Payload& payload, const Call& call) {
  const auto fold_with = [&](Fold through_ring) {
    if (!try_on_borrowed(channel, payload, call, through_ring))
      through_ring(channel, payload, call);
  };
  switch (algorithm) {
    case Algorithm::short_fold:
      (has_shares(call.kind) ? reduce_scatter : fold_by_exchange)(channel, payload, call);
      break;
    case Algorithm::exchange: fold_with(fold_by_exchange); break;
    case Algorithm::shared_out: fold_with(fold_shared_out); break;
    case Algorithm::reduce_scatter: fold_with(reduce_scatter); break;
    case Algorithm::tree: fold_by_tree(channel, payload, call); break;
    case Algorithm::grid: fold_on_grid(channel, payload, call); break;
    case Algorithm::gather_by_tree: allgather_by_tree(channel, payload, call); break;
    case Algorithm::bcast: return bcast(channel, payload, call);
    case Algorithm::scatter: return scatter(channel, payload, call);
    case Algorithm::gather:
    case Algorithm::alltoall:
      if (try_on_borrowed(channel, payload, call)) break;
      return (algorithm == Algorithm::gather ? gather : alltoall)(channel, payload, call);
  }
  return {};
}

}  // namespace

std::optional<Algorithm> choose(const Channel& channel, const Problem& problem) {
  const std::size_t cells =
      traits_of(problem.kind).send.is_divided && !has_root(problem.kind) ? channel.ranks() - 1 : 1;
  if (problem.unit_size > share_room(channel, cells)) return std::nullopt;
  switch (problem.kind) {
    case Collective::bcast: return Algorithm::bcast;
    case Collective::scatter: return Algorithm::scatter;
    case Collective::gather: return Algorithm::gather;
    case Collective::alltoall: return Algorithm::alltoall;
    case Collective::allgather:
      return gathers_by_tree(channel, problem) ? Algorithm::gather_by_tree : Algorithm::gather;
    default: break;
  }
  if (is_short(channel, problem)) return Algorithm::short_fold;
  return has_shares(problem.kind) ? Algorithm::reduce_scatter : fold_for(channel, problem);
}

// Scans and the tree pass partial results on.
bool may_fold_at_once(const Channel& channel, Collective kind, Bytes size) {
  return !is_scan(kind) && channel.ranks() <= kernels::most_operands_at_once &&
         (!may_use_a_tree(channel) || size >= exchange_limit);
}

bool try_perform(Channel& channel, memory::Payload& payload, const Call& call) {
  const ConstBuffer block = call.kind == Collective::reduce_scatter ? call.receive : call.send;
  const auto algorithm = choose(
      channel, {call.kind, payload.units_in(block) * payload.unit_size(), payload.unit_size(),
                call.shares_vary, payload.folds_at_once(), payload.commutes()});
  if (algorithm) perform(channel, *algorithm, payload, call);
  return algorithm.has_value();
}

void perform(Channel& channel, Algorithm algorithm, memory::Payload& payload, const Call& call) {
  Misfit misfit;
  channel.run(call.stamp, [&] { misfit = run(channel, algorithm, payload, call); });
  if (!misfit.too_short.is_zero()) {
    fail(ErrorCode::truncated, "the receive buffer is {} bytes shorter than what was sent",
         misfit.too_short.value());
  }
  if (call.sizes_must_match && !misfit.too_long.is_zero()) {
    fail(ErrorCode::mismatch, "the receive buffer is {} bytes longer than what was sent",
         misfit.too_long.value());
  }
}

}  // namespace allfold::node
