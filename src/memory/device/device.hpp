#pragma once

#include <array>
#include <span>

#include "allfold/error.hpp"
#include "memory/device/job.hpp"

namespace allfold::graph {
struct DeviceJob;
struct SortJob;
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

// NOLINTBEGIN(readability-named-parameter): the comments name what the defaults do not use.

/// All that Allfold asks of a GPU runtime. Every function is thread-safe, leaves the thread's
/// current GPU as it was, and throws `device` or `out_of_memory` unless it is `noexcept`. None
/// disturbs the capture of another stream.
///
/// The CUDA module derives from this. Without it, device memory is still recognised, and refused.
class Device {
 public:
  /// Changes with this class or with its jobs, so that a stale module is refused.
  static constexpr int interface_version = 5;

  /// The driver's `cuPointerGetAttributes`.
  using GetAttributes = int (*)(unsigned count, const int* names, void** values,
                                std::uintptr_t address);

  explicit Device(GetAttributes get_attributes) : get_attributes_{get_attributes} {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Quick, and does not start the runtime in a program that has not.
  [[nodiscard]] Residence locate(const void* address) const noexcept;
  [[nodiscard]] virtual bool has_module() const noexcept { return false; }

  /// Kernels of every GPU can use pinned memory at the address that this gives.
  virtual std::byte* allocate(Residence, std::size_t) { refuse(); }
  virtual void release(Residence, std::byte*) noexcept {}

  /// Pins memory that exists already, and gives its address for one GPU's kernels and copies.
  virtual std::byte* pin(int, std::span<std::byte>) { refuse(); }
  virtual void unpin(int, std::span<std::byte>) noexcept {}

  /// Lets other processes of the node use a whole allocation on a GPU.
  virtual IpcHandle share(int, std::byte*) { refuse(); }
  virtual std::byte* open(int, const IpcHandle&) { refuse(); }
  virtual void close(int, std::byte*) noexcept {}

  /// A stream on a GPU that waits for no other.
  virtual Stream create_stream(int) { refuse(); }
  virtual void destroy(Stream) noexcept {}
  virtual void synchronize(Stream) { refuse(); }

  /// Marks the work that is on the stream now. The event may be destroyed while waits are pending.
  virtual Event record(Stream) { refuse(); }
  /// Makes the stream's later work wait, and not the host.
  virtual void wait(Stream, Event) { refuse(); }
  virtual void await(Event) { refuse(); }
  virtual bool has_passed(Event) { refuse(); }
  virtual void destroy(Event) noexcept {}

  /// Whether the stream's work is being recorded in a CUDA graph, and does not run.
  virtual bool is_captured(Stream) { refuse(); }
  /// Has the function called with its argument once that graph is gone. It must not use the device.
  virtual void after_captured_graph(Stream, void (*)(void*), void*) { refuse(); }

  /// Device memory from a pool, for work that follows what is on the stream now. The size is not 0.
  virtual std::byte* allocate_for(Stream, std::size_t) { refuse(); }
  virtual void release_after(Stream, std::byte*) noexcept {}

  /// These only enqueue. No memory is pageable, and a copy's source comes first.
  virtual void copy(Stream, const std::byte*, std::byte*, std::size_t) { refuse(); }
  virtual void fill(Stream, std::span<std::byte>, std::byte) { refuse(); }
  virtual void launch(Stream, const DeviceJob&) { refuse(); }
  virtual void launch(Stream, const CodecJob&) { refuse(); }
  virtual void launch(Stream, const graph::DeviceJob&) { refuse(); }
  virtual std::size_t scratch_size(Stream, const graph::SortJob&) { refuse(); }

  /// A named range for profilers.
  virtual void begin_range(const char*) noexcept {}
  virtual void end_range() noexcept {}

 private:
  [[noreturn]] static void refuse() {
    throw Error{ErrorCode::device,
                "a buffer or stream is a GPU's, but Allfold's CUDA module, liballfold_cuda.so, is "
                "missing or of another release. Build Allfold with nvcc and -DALLFOLD_CUDA=ON"};
  }

  GetAttributes get_attributes_;
};

// NOLINTEND(readability-named-parameter)

/// The module liballfold_cuda.so exports this as `allfold_open_device`. It gives null if the
/// version is another, and otherwise an object that lasts as long as the process.
using OpenDevice = Device* (*)(int interface_version, void* driver,
                               Device::GetAttributes get_attributes);

Device* load_device() noexcept;

/// Null on a machine without a GPU driver.
inline Device* device() {
  static Device* const loaded = load_device();
  return loaded;
}

}  // namespace allfold::memory
