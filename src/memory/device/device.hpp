#pragma once

#include <array>
#include <span>

#include "memory/device/job.hpp"

namespace allfold::graph {
struct DeviceJob;
}  // namespace allfold::graph

namespace allfold::memory {

struct CodecJob;

enum class MemoryKind : std::uint8_t { host, pinned, managed, device };

struct Residence {
  MemoryKind kind = MemoryKind::host;
  int ordinal = 0;  ///< Of the GPU, if `is_on_device`.

  /// Whether only copies and kernels may touch the memory.
  [[nodiscard]] bool is_on_device() const { return kind >= MemoryKind::managed; }
};

struct Stream {
  void* handle;  ///< Null for the GPU's default stream.
  int ordinal;   ///< -1 if the handle is not null and its GPU is not known.
};

struct Event {
  void* handle;
  int ordinal;
};

using IpcHandle = std::array<std::byte, 64>;

/// All that Allfold asks of a GPU runtime. Every function is thread-safe, leaves the thread's
/// current GPU as it was, and throws `device` or `out_of_memory` unless it is `noexcept`.
class Device {
 public:
  /// Changes with this class or with its jobs, so that a stale module is refused.
  static constexpr int interface_version = 3;

  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Quick, and does not start the runtime in a program that has not.
  virtual Residence locate(const void* address) noexcept = 0;

  /// Kernels of every GPU can use pinned memory at the address that this gives.
  virtual std::byte* allocate(Residence where, std::size_t size) = 0;
  virtual void release(Residence where, std::byte* memory) noexcept = 0;

  /// Pins memory that exists already, and gives its address for kernels and copies.
  virtual std::byte* pin(int ordinal, std::span<std::byte> memory) = 0;
  virtual void unpin(int ordinal, std::span<std::byte> memory) noexcept = 0;

  /// Lets other processes of the node use a whole device allocation.
  virtual IpcHandle share(int ordinal, std::byte* allocation) = 0;
  virtual std::byte* open(int ordinal, const IpcHandle& handle) = 0;
  virtual void close(int ordinal, std::byte* opened) noexcept = 0;

  /// A stream that waits for no other.
  virtual Stream create_stream(int ordinal) = 0;
  virtual void destroy(Stream stream) noexcept = 0;
  virtual void synchronize(Stream stream) = 0;

  /// Marks the work that is on the stream now. The event may be destroyed while waits are pending.
  virtual Event record(Stream stream) = 0;
  /// Makes the stream's later work wait, and not the host.
  virtual void wait(Stream stream, Event event) = 0;
  virtual void destroy(Event event) noexcept = 0;

  /// Device memory from a pool, for work that follows what is on the stream now. `size` is not 0.
  virtual std::byte* allocate_for(Stream stream, std::size_t size) = 0;
  virtual void release_after(Stream stream, std::byte* memory) noexcept = 0;

  /// These only enqueue. No memory is pageable.
  virtual void copy(Stream stream, const std::byte* from, std::byte* to, std::size_t size) = 0;
  virtual void launch(Stream stream, const DeviceJob& job) = 0;
  virtual void launch(Stream stream, const CodecJob& job) = 0;
  virtual void launch(Stream stream, const graph::DeviceJob& job) = 0;

  /// A named range for profilers.
  virtual void begin_range(const char* name) noexcept = 0;
  virtual void end_range() noexcept = 0;
};

/// The module liballfold_cuda.so exports this as `allfold_open_device`. It gives null if there is
/// no driver or the version is another, and otherwise an object that lasts as long as the process.
using OpenDevice = Device* (*)(int interface_version);

Device* load_device() noexcept;

/// Null on a machine without a GPU driver. Tests assign their own.
inline Device*& device() {
  static Device* loaded = load_device();
  return loaded;
}

}  // namespace allfold::memory
