#pragma once

#include <memory>
#include <span>

#include "engine/quota.hpp"
#include "engine/transport.hpp"
#include "node/channel.hpp"
#include "node/segment.hpp"

namespace allfold::engine {

/// Collective, on ranks of one node: a segment with `area` bytes for each rank. Empty
/// on all ranks if any cannot have it.
std::optional<node::Segment> share_within_node(const Startup& startup, Bytes area);
/// The same, in a kind of memory whose pages cost nothing until they are touched.
std::optional<node::Segment> reserve_within_node(const Startup& startup, Bytes area);

/// The shared memory of this rank's node within one team. Destroying it is local.
class SharedNode {
 public:
  /// Collective. `nodes` gives each rank's node. Null on all ranks if any cannot have its memory.
  static std::unique_ptr<SharedNode> connect(const Startup& startup, std::span<const int> nodes,
                                             node::Waiter& waiter);

  SharedNode(Quota::Ticket ticket, node::Segment segment, int local_rank, int local_ranks,
             node::Waiter& waiter);
  SharedNode(const SharedNode&) = delete;
  SharedNode& operator=(const SharedNode&) = delete;
  ~SharedNode() = default;

  node::Channel& channel() { return channel_; }

 private:
  Quota::Ticket ticket_;
  node::Segment segment_;
  node::Channel channel_;
};

}  // namespace allfold::engine
