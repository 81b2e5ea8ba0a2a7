#include "memory/device/device.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/settings.hpp"

namespace allfold::memory {

Device* load_device() noexcept {
  try {
    if (!settings().cuda) return nullptr;
  } catch (const Error&) {
    return nullptr;  // Whoever reads the settings next reports this.
  }
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  const auto get_attributes = reinterpret_cast<Device::GetAttributes>(
      driver == nullptr ? nullptr : dlsym(driver, "cuPointerGetAttributes"));
  if (get_attributes == nullptr) return nullptr;
  // Found through the run path, beside the library.
  void* module = dlopen("liballfold_cuda.so", RTLD_NOW | RTLD_LOCAL);
  const auto open = reinterpret_cast<OpenDevice>(
      module == nullptr ? nullptr : dlsym(module, "allfold_open_device"));
  Device* opened =
      open == nullptr ? nullptr : open(Device::interface_version, driver, get_attributes);
  return opened != nullptr ? opened : new (std::nothrow) Device{get_attributes};
}

Residence Device::locate(const void* address) const noexcept {
  // The numbers are those of cuda.h, which this layer must do without.
  enum : std::uint8_t { memory_type = 2, is_managed = 8, device_ordinal = 9 };
  enum : std::uint8_t { on_host = 1, on_device = 2 };
  constexpr std::array<int, 3> names{memory_type, is_managed, device_ordinal};
  int type = 0;
  int managed = 0;
  int ordinal = 0;
  std::array<void*, 3> values{&type, &managed, &ordinal};
  // This fails at once until the program has started CUDA.
  if (get_attributes_(names.size(), names.data(), values.data(),
                      reinterpret_cast<std::uintptr_t>(address)) != 0)
    return {};
  if (managed != 0)
    return has_module() ? Residence{MemoryKind::managed, std::max(ordinal, 0)} : Residence{};
  if (type == on_device) return {MemoryKind::device, ordinal};
  return {type == on_host ? MemoryKind::pinned : MemoryKind::host};
}

}  // namespace allfold::memory
