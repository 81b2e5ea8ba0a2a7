#pragma once

#include "memory/device/resources.hpp"

namespace allfold::memory {

/// The GPU that holds the first of these that is on one, or -1. It waits for that GPU's default
/// stream.
int gpu_holding(std::initializer_list<std::span<const std::byte>> buffers);

/// Copies between any two kinds of memory, and waits for that.
void copy_anywhere(std::span<const std::byte> from, std::byte* to);

/// Bytes where the kernels of one GPU can reach them: where they lie, or else in a copy on that
/// GPU.
class Reachable {
 public:
  enum class Use : bool { read, write };

  Reachable(std::span<const std::byte> bytes, int ordinal, Use use);

  [[nodiscard]] std::span<std::byte> bytes() const {
    return {copy_ ? copy_.get() : original_.data(), original_.size()};
  }
  /// Makes the first `size` bytes that kernels wrote appear in the original.
  void hand_back(Bytes size) const;

 private:
  std::span<std::byte> original_;
  DeviceAllocation copy_;
};

}  // namespace allfold::memory
