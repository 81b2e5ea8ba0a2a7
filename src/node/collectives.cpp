#include "node/collectives.hpp"

#include "node/algorithms.hpp"
#include "node/short_fold.hpp"

namespace allfold::node {
namespace {

bool is_worth_sharing_out(const Channel& channel, const memory::Payload& payload,
                          const Call& call) {
  const auto ranks = static_cast<std::size_t>(channel.ranks());
  return ranks > 2 &&
         (payload.units_in(call.send) * payload.unit_size()).times(ranks) > exchange_limit &&
         payload.unit_size() <= share_room(channel, ranks);
}

}  // namespace

void perform(Channel& channel, memory::Payload& payload, const Call& call) {
  Bytes lost;
  channel.run([&] {
    switch (call.kind) {
      case Collective::reduce_scatter: reduce_scatter(channel, payload, call); break;
      case Collective::bcast: lost = bcast(channel, payload, call); break;
      case Collective::scatter: lost = scatter(channel, payload, call); break;
      case Collective::gather:
      case Collective::allgather: lost = gather(channel, payload, call); break;
      default:
        (is_worth_sharing_out(channel, payload, call) ? fold_shared_out : fold_by_exchange)(
            channel, payload, call);
    }
  });
  if (!lost.is_zero()) {
    fail(ErrorCode::truncated, "the receive buffer is {} bytes shorter than what was sent",
         lost.value());
  }
}

}  // namespace allfold::node
