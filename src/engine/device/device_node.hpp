#pragma once

#include <optional>

#include "engine/plan.hpp"
#include "engine/shared_node.hpp"
#include "memory/device/resident_payload.hpp"
#include "memory/device/resources.hpp"

namespace allfold::engine {

/// A second channel among the ranks of one node, whose rings their GPUs read and write: device
/// memory shared through IPC, or else shared host memory that is pinned. Destroying it is local.
class DeviceNode {
 public:
  /// Collective. Null on all ranks, with all memory given back, if any rank is refused.
  static std::unique_ptr<DeviceNode> connect(const Startup& startup, const DeviceTuning& tuning,
                                             node::Waiter& waiter, int ordinal);
  static void free_retired_rings();

  DeviceNode(Quota::Ticket ticket, node::Segment flags, int ordinal);
  DeviceNode(const DeviceNode&) = delete;
  DeviceNode& operator=(const DeviceNode&) = delete;
  ~DeviceNode();

  [[nodiscard]] int ordinal() const { return ordinal_; }
  [[nodiscard]] bool uses_ipc() const { return ipc_ring_ != nullptr; }
  node::Channel& channel() { return *channel_; }
  memory::QueuePair& queues() { return *queues_; }

 private:
  std::optional<node::DeviceRings> open_ipc_rings(const Startup& startup, std::size_t size);
  std::optional<node::DeviceRings> pin_rings(const Startup& startup, std::size_t size);
  void allocate_scratch(std::size_t ring_size);
  void close_peers();

  Quota::Ticket ticket_;
  node::Segment flags_;
  int ordinal_;
  memory::DeviceAllocation scratch_;
  memory::DeviceAllocation ipc_ring_;
  std::vector<std::byte*> opened_;
  std::optional<node::Segment> pinned_;
  std::optional<memory::QueuePair> queues_;
  std::optional<node::Channel> channel_;
};

}  // namespace allfold::engine
