#include "device_twin.hpp"

#include <cstring>

namespace allfold::testing {

using memory::device;
using memory::MemoryKind;

ptx::Controls* interpreter() {
  static auto* const entry = from_driver<ptx::Controls*()>("allfold_ptx_controls");
  return entry == nullptr ? nullptr : entry();
}

DeviceTwin::DeviceTwin(std::span<std::byte> host, MemoryKind kind)
    : host_{host}, twin_{host.data()} {
  if (kind == MemoryKind::host) return;
  const Bytes lead{reinterpret_cast<std::uintptr_t>(host.data()) % 16};
  memory_ = memory::allocate_with_device({kind}, lead + Bytes{host.size()});
  pinned_ = memory::allocate_with_device({MemoryKind::pinned}, Bytes{host.size()});
  twin_ = memory_.get() + lead.value();
  upload();
  device()->synchronize({nullptr, 0});
}

void DeviceTwin::upload(void* stream) const {
  if (!memory_) return;
  std::memcpy(pinned_.get(), host_.data(), host_.size());
  device()->copy({stream, 0}, pinned_.get(), twin_, host_.size());
}

void DeviceTwin::download() const {
  if (!memory_) return;
  device()->copy({nullptr, 0}, twin_, pinned_.get(), host_.size());
  device()->synchronize({nullptr, 0});
  std::memcpy(host_.data(), pinned_.get(), host_.size());
}

}  // namespace allfold::testing
