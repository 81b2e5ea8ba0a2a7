#pragma once

#include <vector>

#include "memory/device/lane.hpp"
#include "memory/device/stream_memory.hpp"

namespace allfold::memory {

/// The GPU that holds the first of these that is on one, or -1.
int gpu_holding(std::initializer_list<std::span<const std::byte>> buffers);

/// Brings bytes in any memory within reach of one GPU's kernels, and their results back, in the
/// order of one queue. What lies on that GPU stays where it is.
class Reach {
 public:
  enum class Order : bool { at_once, after_default_stream };

  /// Room in pinned memory for what kernels tell the host.
  static constexpr std::size_t notes_size = 64 << 10;

  Reach(int ordinal, Order order) : order_{order}, lane_{Lane::lease(ordinal)} {}

  DeviceQueue& queue() { return lane_->queue(); }
  std::byte* notes() { return lane_->pinned(); }
  /// It lasts as long as this object, as do the copies of the next two.
  std::byte* scratch(Bytes size);

  const std::byte* input(std::span<const std::byte> bytes);
  /// There is one output. What kernels write there needs `hand_back`.
  std::byte* output(std::span<std::byte> bytes);
  /// Once the queue has finished, makes so many bytes appear in the output.
  void hand_back(Bytes size);

 private:
  /// Also makes the queue wait for their stream.
  Residence await(const std::byte* bytes);

  Order order_;
  int awaited_ = -1;
  Lane::Lease lane_;
  std::vector<StreamAllocation> scratch_;
  std::size_t uploaded_ = 0;
  std::byte* output_ = nullptr;
  std::byte* stand_in_ = nullptr;
};

/// For equal sizes, at least one of which is on a GPU. It waits for the default stream, and the
/// copy.
void copy_anywhere(std::span<const std::byte> from, std::span<std::byte> to);

}  // namespace allfold::memory
