#include "node/collectives.hpp"

#include "core/divide.hpp"
#include "node/algorithms.hpp"
#include "node/short_fold.hpp"

namespace allfold::node {
namespace {

bool may_use_a_tree(const Channel& channel) {
  return channel.ranks() >= tree_from && !channel.is_on_device();
}

auto fold_for(const Channel& channel, const memory::Payload& payload, const Call& call) {
  const auto ranks = static_cast<std::size_t>(channel.ranks());
  const Bytes size = payload.units_in(call.send) * payload.unit_size();
  const bool can_share_out = ranks > 2 && payload.unit_size() <= share_room(channel, ranks);
  if (!may_use_a_tree(channel) || payload.folds_at_once()) {
    return can_share_out && size.times(ranks) > exchange_limit ? fold_shared_out : fold_by_exchange;
  }
  // The lines that the busiest rank reads or takes over. Sharing out has two flags and a share for
  // each peer, and writes the share back.
  const std::size_t lines = divide_up(size.value(), memory::cache_line);
  const std::size_t shared_out = 2 * (ranks - 1) * (1 + divide_up(lines, ranks)) + lines;
  return can_share_out && shared_out < (slots_read_in_tree(channel.ranks()) + 1) * lines
             ? fold_shared_out
             : fold_by_tree;
}

/// Whether several shares fit the cache line that each would otherwise take.
bool gathers_by_tree(const Channel& channel, const Call& call) {
  return may_use_a_tree(channel) && call.kind == Collective::allgather && !call.shares_vary &&
         call.send.size() <= Bytes{memory::cache_line / 4} &&
         call.send.size().times(channel.ranks()) <= channel.max_slot_size();
}

}  // namespace

// Scans and the tree pass partial results on.
bool may_fold_at_once(const Channel& channel, Collective kind, Bytes size) {
  return kind != Collective::scan && kind != Collective::exscan &&
         channel.ranks() <= kernels::most_operands_at_once &&
         (!may_use_a_tree(channel) || size >= exchange_limit);
}

void perform(Channel& channel, memory::Payload& payload, const Call& call) {
  Misfit misfit;
  channel.run(call.stamp, [&] {
    switch (call.kind) {
      case Collective::reduce_scatter: reduce_scatter(channel, payload, call); break;
      case Collective::bcast: misfit = bcast(channel, payload, call); break;
      case Collective::scatter: misfit = scatter(channel, payload, call); break;
      case Collective::gather:
      case Collective::allgather:
        if (gathers_by_tree(channel, call)) return allgather_by_tree(channel, payload, call);
        misfit = gather(channel, payload, call);
        break;
      default: fold_for(channel, payload, call)(channel, payload, call);
    }
  });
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
