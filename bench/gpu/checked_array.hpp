#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "core/error.hpp"
#include "memory/device/reach.hpp"

namespace allfold::gpu_bench {

/// A copy of host bytes on GPU 0.
class DeviceCopy {
 public:
  explicit DeviceCopy(std::span<const std::byte> host)
      : bytes_{const_cast<std::byte*>(reach_.input(host)), host.size()} {
    reach_.queue().synchronize();
  }

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

  void check(std::string_view label, std::span<const std::byte> expected) const {
    std::vector<std::byte> actual(expected.size());
    memory::copy_anywhere(bytes_.first(actual.size()), actual);
    if (!std::ranges::equal(actual, expected))
      fail(ErrorCode::device, "{} differs from the CPU's", label);
  }

 private:
  memory::Reach reach_{0, memory::Reach::Order::at_once};
  std::span<std::byte> bytes_;
};

/// Device memory, and beside it on the host what it should hold.
class CheckedArray {
 public:
  /// Both start with the same bytes. These depend on `seed`, and are finite as any kind of float.
  CheckedArray(memory::DeviceQueue& queue, Bytes size, std::uint64_t seed)
      : queue_{queue},
        size_{size.value()},
        expected_{allocate(memory::MemoryKind::pinned)},
        fetched_{allocate(memory::MemoryKind::pinned)},
        device_{allocate(memory::MemoryKind::device)} {
    for (std::size_t at = 0; at < size_; ++at)
      expected()[at] = static_cast<std::byte>((at + 1) * (2 * seed + 1) * 0x9e3779b97f4a7c15 >> 58);
    upload();
  }

  [[nodiscard]] std::span<std::byte> expected() const { return {expected_.get(), size_}; }
  [[nodiscard]] std::byte* on_device() const { return device_.get(); }

  void upload() const {
    queue_.copy(expected_.get(), device_.get(), size_);
    queue_.synchronize();
  }

  void check(std::string_view label) const {
    queue_.copy(device_.get(), fetched_.get(), size_);
    queue_.synchronize();
    if (std::memcmp(fetched_.get(), expected_.get(), size_) != 0)
      fail(ErrorCode::device, "{} gave a wrong result", label);
  }

 private:
  [[nodiscard]] memory::DeviceAllocation allocate(memory::MemoryKind kind) const {
    return memory::allocate_with_device({kind, queue_.ordinal()}, Bytes{size_});
  }

  memory::DeviceQueue& queue_;
  std::size_t size_;
  memory::DeviceAllocation expected_;
  memory::DeviceAllocation fetched_;
  memory::DeviceAllocation device_;
};

}  // namespace allfold::gpu_bench
