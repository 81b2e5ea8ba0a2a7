#pragma once

#include <optional>

#include "memory/device/resident_payload.hpp"
#include "memory/device/resources.hpp"
#include "mpi/shared_node.hpp"

namespace allfold::mpi {

/// Tests make these small, and switch IPC on.
struct DeviceTuning {
  /// Below this size, the launches of the device's channel cost more than arithmetic on the host.
  /// It exceeds what `take_shortcut` serves, which holds no vote.
  Bytes threshold{256 << 10};
  std::size_t ipc_ring = 64 << 20;
  std::size_t pinned_ring = 4 << 20;
  bool tries_ipc;
};

DeviceTuning& device_tuning();

/// A second channel among the ranks of one node, whose rings their GPUs read and write: device
/// memory shared through IPC, or else shared host memory that is pinned. Destroying it is local.
class DeviceNode {
 public:
  /// Collective. Null on all ranks, with all memory given back, if any rank is refused.
  static std::unique_ptr<DeviceNode> connect(MPI_Comm comm, SharedNode& host, int ordinal);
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
  std::optional<node::DeviceRings> open_ipc_rings(MPI_Comm comm, int rank, int ranks);
  std::optional<node::DeviceRings> pin_rings(MPI_Comm comm, SharedNode& host);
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

}  // namespace allfold::mpi
