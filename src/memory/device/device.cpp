#include "memory/device/device.hpp"

#include <dlfcn.h>

#include "core/error.hpp"
#include "core/settings.hpp"

namespace allfold::memory {

Device* load_device() noexcept {
  try {
    if (!settings().cuda) return nullptr;
  } catch (const Error&) {
    return nullptr;  // Whoever reads the settings next reports this.
  }
  // Found through the run path, beside the library.
  void* module = dlopen("liballfold_cuda.so", RTLD_NOW | RTLD_LOCAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "allfold_open_device");
  return entry == nullptr ? nullptr
                          : reinterpret_cast<OpenDevice>(entry)(Device::interface_version);
}

}  // namespace allfold::memory
