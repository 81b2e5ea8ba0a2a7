#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "fake_controls.hpp"
#include "memory/device/resources.hpp"

namespace allfold::testing {

/// Null on a real GPU.
FakeControls* fake();

/// The tests run on whichever module is found first: the fake, or with `./dev gpu` the real one.
class OnDevice : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(memory::device(), nullptr) << "there is no device"; }
};

class OnFakeDevice : public ::testing::Test {
 protected:
  void SetUp() override {
    if (fake() == nullptr) GTEST_SKIP() << "needs the fake device";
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
