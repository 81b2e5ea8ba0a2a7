#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "../ptx/controls.hpp"
#include "memory/device/resources.hpp"

namespace allfold::testing {

/// Null on a real GPU.
ptx::Controls* interpreter();

/// A function of the driver, or null.
template <class Function>
Function* from_driver(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

/// The tests run on whichever driver is found first: the interpreter's, or with `./dev gpu` the
/// real one.
class OnDevice : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(memory::device(), nullptr) << "there is no device"; }
  ~OnDevice() override {
    if (ptx::Controls* controls = interpreter())
      *controls = {.device_bytes = controls->device_bytes, .pinned_bytes = controls->pinned_bytes};
  }
};

class InInterpreter : public OnDevice {
 protected:
  void SetUp() override {
    if (interpreter() == nullptr) GTEST_SKIP() << "needs the interpreter";
  }
};

/// A copy of host bytes in another kind of memory, with the same alignment, that ends where its
/// allocation does. For `host`, it is the bytes themselves.
class DeviceTwin {
 public:
  DeviceTwin(std::span<std::byte> host, memory::MemoryKind kind);

  /// What stands for an address in or around the host bytes.
  template <class T>
  [[nodiscard]] T* at(T* address) const {
    return reinterpret_cast<T*>(displace(
        address,
        Offset{static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(twin_) -
                                         reinterpret_cast<std::uintptr_t>(host_.data()))}));
  }

  /// Only enqueues the copy, so whoever reads the twin next has to wait for the stream.
  void upload(void* stream = nullptr) const;
  void download() const;

 private:
  std::span<std::byte> host_;
  std::byte* twin_;
  memory::DeviceAllocation memory_;
  memory::DeviceAllocation pinned_;
};

/// Numbers in device memory, ready for any stream.
template <class T>
class DeviceVector {
 public:
  explicit DeviceVector(std::vector<T> values) : host_{std::move(values)} { write(host_); }

  [[nodiscard]] std::span<T> span() { return {twin_.at(host_.data()), host_.size()}; }
  [[nodiscard]] T* data() { return span().data(); }
  void write(const std::vector<T>& values) {
    write_later(values, nullptr);
    memory::device()->synchronize({nullptr, 0});
  }
  void write_later(const std::vector<T>& values, void* stream) {
    if (&values != &host_) std::ranges::copy(values, host_.begin());
    twin_.upload(stream);
  }
  const std::vector<T>& read() {
    twin_.download();
    return host_;
  }

 private:
  std::vector<T> host_;
  DeviceTwin twin_{std::as_writable_bytes(std::span{host_}), memory::MemoryKind::device};
};

}  // namespace allfold::testing
