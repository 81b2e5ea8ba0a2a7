#include "engine/device/device_route.hpp"

#include "engine/device/channel_startup.hpp"
#include "engine/team.hpp"
#include "node/collectives.hpp"

namespace allfold::engine {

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

bool DeviceRoute::wins(Vote own, const Call& call, Bytes size) {
  node::Channel& channel = *team_.channel();
  Vote lowest = own;
  // A rank whose call is too short for a vote must not take one for data.
  channel.run(call.stamp.with(0), [&] {
    channel.announce(size);
    const node::Round round = channel.open(Bytes{sizeof own});
    *channel.claim(round) = static_cast<std::byte>(own);
    channel.publish(round);
    for (int rank = 0; rank < channel.ranks(); ++rank) {
      lowest = std::min(lowest, static_cast<Vote>(*channel.await(round, rank)));
    }
    channel.release(round);
  });
  is_given_up_ = lowest == Vote::has_no_device;
  return lowest == Vote::can;
}

bool DeviceRoute::try_perform(const Call& call, const Signature& signature, Form form,
                              const memory::StagedPayload* staged) {
  if (is_given_up_) return false;
  const int ordinal = ordinal_for(call, staged);
  const bool has_device = memory::device() != nullptr && memory::device()->has_module();
  if (!wins(!has_device   ? Vote::has_no_device
            : ordinal < 0 ? Vote::cannot
                          : Vote::can,
            call, signature.size))
    return false;
  if (!node_)
    node_ = DeviceNode::connect(ChannelStartup{*team_.channel()}, team_.options.devices, team_,
                                ordinal);
  is_given_up_ = !node_;
  if (is_given_up_) return false;

  using memory::Flat;
  const bool moves = form == Form::bytes;
  memory::ResidentPayload payload{node_->queues(), signature.op.value_or(no_op),
                                  moves ? Element{Scalar::byte} : signature.element,
                                  moves                   ? Flat::packed
                                  : form == Form::widened ? Flat::widened
                                                          : Flat::array,
                                  form == Form::reproducible || form == Form::reproducible_at_once};
  try {
    return node::try_perform(node_->channel(), payload, call);
  } catch (...) {
    // Nothing may write to the user's buffer once the call has thrown.
    node_->queues().outgoing.abandon();
    node_->queues().incoming.abandon();
    throw;
  }
}

}  // namespace allfold::engine
