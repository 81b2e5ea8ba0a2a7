#include "mpi/device/device_route.hpp"

#include "node/collectives.hpp"

namespace allfold::mpi {

int DeviceRoute::ordinal_for(const Call& call, const memory::StagedPayload* staged) const {
  int ordinal = node_ ? node_->ordinal() : -1;
  const auto fits = [&](const ConstBuffer& buffer, memory::Residence where) {
    if (buffer.size().is_zero()) return true;
    if (!where.is_on_device()) return false;
    if (ordinal < 0) ordinal = where.ordinal;
    return where.ordinal == ordinal;
  };
  const auto sides = staged != nullptr ? staged->sides() : memory::StagedPayload::Sides{};
  return fits(call.send, sides.send) && fits(call.receive, sides.receive) ? ordinal : -1;
}

bool DeviceRoute::wins(Vote own, Stamp stamp) {
  node::Channel& channel = host_.channel();
  Vote lowest = own;
  Vote highest = own;
  // A rank whose call is too short for a vote must not take one for data.
  channel.run(stamp.with(0), [&] {
    const node::Round round = channel.open(Bytes{sizeof own});
    *channel.claim(round) = static_cast<std::byte>(own);
    channel.publish(round);
    for (int rank = 0; rank < channel.ranks(); ++rank) {
      channel.await_size(round.number, rank, rank);
      const auto vote = static_cast<Vote>(*channel.slot(round, rank));
      lowest = std::min(lowest, vote);
      highest = std::max(highest, vote);
    }
    channel.release(round);
  });
  is_given_up_ = lowest == Vote::has_no_device;
  return lowest >= Vote::can && highest == Vote::wants;
}

bool DeviceRoute::try_perform(const Call& call, const DeviceWork& work,
                              const memory::StagedPayload* staged) {
  if (is_given_up_) return false;
  const int ordinal = ordinal_for(call, staged);
  const bool is_large =
      std::max(call.send.size(), call.receive.size()) >= device_tuning().threshold;
  const Vote able = is_large ? Vote::wants : Vote::can;
  if (!wins(memory::device() == nullptr ? Vote::has_no_device
            : ordinal < 0               ? Vote::cannot
                                        : able,
            call.stamp))
    return false;
  if (!node_) node_ = DeviceNode::connect(comm_, host_, ordinal);
  is_given_up_ = !node_;
  if (is_given_up_) return false;

  memory::ResidentPayload payload{node_->queues(), work.op, work.element, work.form};
  if (!node::carries(node_->channel(), payload, call.kind)) return false;
  try {
    node::perform(node_->channel(), payload, call);
  } catch (...) {
    // Nothing may write to the user's buffer once the call has thrown.
    node_->queues().outgoing.abandon();
    node_->queues().incoming.abandon();
    throw;
  }
  return true;
}

}  // namespace allfold::mpi
