#include "engine/device/device_node.hpp"

#include <algorithm>
#include <mutex>

#include "engine/agreement.hpp"

namespace allfold::engine {
namespace {

using memory::device;
using memory::MemoryKind;

constinit Quota device_nodes_per_process{8};

/// CUDA forbids freeing memory that a peer may still have open, and freeing a communicator must not
/// wait for peers. So such rings are kept for later communicators, which the quota bounds.
struct RetiredRings {
  std::mutex mutex;
  std::vector<memory::DeviceAllocation> rings;
};

RetiredRings& retired() {
  // Never destroyed: the runtime may be gone by the time that destructors run.
  static auto* const rings = new RetiredRings;
  return *rings;
}

memory::DeviceAllocation take_retired_ring(int ordinal) {
  const std::scoped_lock lock{retired().mutex};
  auto& rings = retired().rings;
  const auto found = std::ranges::find(
      rings, ordinal, [](const auto& ring) { return ring.get_deleter().where.ordinal; });
  if (found == rings.end()) return nullptr;
  memory::DeviceAllocation ring = std::move(*found);
  rings.erase(found);
  return ring;
}

void retire(memory::DeviceAllocation ring) {
  const std::scoped_lock lock{retired().mutex};
  retired().rings.push_back(std::move(ring));
}

/// Collective. Whether the step, which calls the GPU runtime alone, worked on every rank.
bool works_everywhere(const Startup& startup, FunctionRef<void()> step) {
  bool worked = true;
  try {
    step();
  } catch (const Error&) {
    worked = false;
  }
  return all_agree(startup, worked);
}

}  // namespace

std::unique_ptr<DeviceNode> DeviceNode::connect(const Startup& startup, const DeviceTuning& tuning,
                                                node::Waiter& waiter, int ordinal) {
  Quota::Ticket ticket = device_nodes_per_process.take();
  if (!all_agree(startup, ticket != nullptr)) return nullptr;
  auto flags = share_within_node(startup, node::Channel::area_size_without_ring());
  if (!flags) return nullptr;
  auto self = std::make_unique<DeviceNode>(std::move(ticket), std::move(*flags), ordinal);
  if (!works_everywhere(startup, [&] { self->queues_.emplace(ordinal); })) return nullptr;

  auto rings = tuning.tries_ipc ? self->open_ipc_rings(startup, tuning.ipc_ring) : std::nullopt;
  if (!rings) rings = self->pin_rings(startup, tuning.pinned_ring);
  if (!rings) return nullptr;
  rings->scratch = self->scratch_.get();
  rings->drain = [&queues = *self->queues_] {
    queues.outgoing.synchronize();
    queues.incoming.synchronize();
  };
  self->channel_.emplace(self->flags_.bytes(), startup.rank(), std::move(*rings), waiter);
  return self;
}

DeviceNode::DeviceNode(Quota::Ticket ticket, node::Segment flags, int ordinal)
    : ticket_{std::move(ticket)}, flags_{std::move(flags)}, ordinal_{ordinal} {}

DeviceNode::~DeviceNode() {
  queues_.reset();
  close_peers();
  if (pinned_) device()->unpin(ordinal_, pinned_->bytes());
  if (ipc_ring_) retire(std::move(ipc_ring_));
}

void DeviceNode::free_retired_rings() {
  const std::scoped_lock lock{retired().mutex};
  retired().rings.clear();
}

void DeviceNode::allocate_scratch(std::size_t ring_size) {
  scratch_ = memory::allocate_with_device({MemoryKind::device, ordinal_}, Bytes{ring_size / 4});
  queues_->scratch = {scratch_.get(), ring_size / 4};
}

void DeviceNode::close_peers() {
  for (std::byte* ring : opened_) device()->close(ordinal_, ring);
  opened_.clear();
}

std::optional<node::DeviceRings> DeviceNode::open_ipc_rings(const Startup& startup,
                                                            std::size_t size) {
  const int rank = startup.rank();
  const int ranks = startup.ranks();
  std::vector<memory::IpcHandle> handles(ranks);
  std::vector<std::byte*> rings(ranks);
  ipc_ring_ = take_retired_ring(ordinal_);
  const bool was_retired = ipc_ring_ != nullptr;
  const auto offer = [&] {
    allocate_scratch(size);
    if (!was_retired)
      ipc_ring_ = memory::allocate_with_device({MemoryKind::device, ordinal_}, Bytes{size});
    handles[rank] = device()->share(ordinal_, ipc_ring_.get());
  };
  const auto accept = [&] {
    for (int peer = 0; peer < ranks; ++peer) {
      rings[peer] = peer == rank ? ipc_ring_.get()
                                 : opened_.emplace_back(device()->open(ordinal_, handles[peer]));
    }
  };
  if (works_everywhere(startup, offer)) {
    const memory::IpcHandle own = handles[rank];
    startup.allgather(std::as_bytes(std::span{&own, 1}), handles.data());
    // Processes that share a GPU take turns on it, so pieces are as long as can be.
    if (works_everywhere(startup, accept)) return node::DeviceRings{rings, size, size};
    close_peers();
    all_agree(startup, true);  // No ring is freed before all have closed it.
  }
  if (was_retired) retire(std::move(ipc_ring_));
  ipc_ring_ = nullptr;
  scratch_.reset();
  return std::nullopt;
}

std::optional<node::DeviceRings> DeviceNode::pin_rings(const Startup& startup, std::size_t size) {
  auto segment = share_within_node(startup, Bytes{size});
  std::vector<std::byte*> rings;
  const auto pin = [&] {
    allocate_scratch(size);
    std::byte* first = device()->pin(ordinal_, segment->bytes());
    pinned_ = std::move(segment);
    for (int owner = 0; owner < startup.ranks(); ++owner) rings.push_back(first + owner * size);
  };
  if (!segment || !works_everywhere(startup, pin)) return std::nullopt;
  return node::DeviceRings{rings, size, size / 16};
}

}  // namespace allfold::engine
