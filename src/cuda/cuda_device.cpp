// The module links a CUDA runtime of its own, so it leaves the program's last error alone.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <new>
#include <string>

#include "allfold/error.hpp"
#include "cuda/launch.hpp"
#include "memory/device/device.hpp"

namespace allfold::cuda {
namespace {

using memory::MemoryKind;
using memory::Residence;
using memory::Stream;

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw Error{status == cudaErrorMemoryAllocation ? ErrorCode::out_of_memory : ErrorCode::device,
              std::string{"CUDA failed to "} + action + ": " + cudaGetErrorString(status)};
}

cudaStream_t handle_of(Stream stream) { return static_cast<cudaStream_t>(stream.handle); }

cudaEvent_t handle_of(memory::Event event) { return static_cast<cudaEvent_t>(event.handle); }

/// The driver's own functions, which unlike the runtime's never create a context.
struct Driver {
  decltype(&cuPointerGetAttributes) get_attributes;
  decltype(&cuCtxGetCurrent) get_context;
  decltype(&cuCtxSetCurrent) set_context;
  CUresult (*get_stream_context)(CUstream, CUcontext*);
};

class CudaDevice final : public memory::Device {
 public:
  explicit CudaDevice(const Driver& driver) : driver_{driver} {}

  Residence locate(const void* address) noexcept override {
    unsigned type = 0;
    unsigned is_managed = 0;
    int ordinal = 0;
    std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    std::array<void*, 3> values{&type, &is_managed, &ordinal};
    // This fails at once until the program has started CUDA.
    if (driver_.get_attributes(names.size(), names.data(), values.data(),
                               reinterpret_cast<CUdeviceptr>(address)) != CUDA_SUCCESS)
      return {};
    if (is_managed != 0) return {MemoryKind::managed, std::max(ordinal, 0)};
    if (type == CU_MEMORYTYPE_DEVICE) return {MemoryKind::device, ordinal};
    return {type == CU_MEMORYTYPE_HOST ? MemoryKind::pinned : MemoryKind::host};
  }

  std::byte* allocate(Residence where, std::size_t size) override {
    void* memory = nullptr;
    check(on(where.ordinal,
             [&] {
               if (where.kind == MemoryKind::managed)
                 return cudaMallocManaged(&memory, size, cudaMemAttachGlobal);
               return where.kind == MemoryKind::pinned
                          ? cudaHostAlloc(&memory, size,
                                          cudaHostAllocPortable | cudaHostAllocMapped)
                          : cudaMalloc(&memory, size);
             }),
          "allocate memory");
    return static_cast<std::byte*>(memory);
  }

  void release(Residence where, std::byte* memory) noexcept override {
    on(where.ordinal,
       [&] { return where.kind == MemoryKind::pinned ? cudaFreeHost(memory) : cudaFree(memory); });
  }

  std::byte* pin(int ordinal, std::span<std::byte> memory) override {
    void* mapped = nullptr;
    check(on(ordinal,
             [&] {
               cudaError_t status =
                   cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterMapped);
               if (status != cudaSuccess) return status;
               status = cudaHostGetDevicePointer(&mapped, memory.data(), 0);
               if (status != cudaSuccess) cudaHostUnregister(memory.data());
               return status;
             }),
          "pin shared memory");
    return static_cast<std::byte*>(mapped);
  }

  void unpin(int ordinal, std::span<std::byte> memory) noexcept override {
    on(ordinal, [&] { return cudaHostUnregister(memory.data()); });
  }

  memory::IpcHandle share(int ordinal, std::byte* allocation) override {
    cudaIpcMemHandle_t handle{};
    check(on(ordinal, [&] { return cudaIpcGetMemHandle(&handle, allocation); }), "share memory");
    return std::bit_cast<memory::IpcHandle>(handle);
  }

  std::byte* open(int ordinal, const memory::IpcHandle& handle) override {
    void* memory = nullptr;
    check(on(ordinal,
             [&] {
               return cudaIpcOpenMemHandle(&memory, std::bit_cast<cudaIpcMemHandle_t>(handle),
                                           cudaIpcMemLazyEnablePeerAccess);
             }),
          "open a peer's memory");
    return static_cast<std::byte*>(memory);
  }

  void close(int ordinal, std::byte* opened) noexcept override {
    on(ordinal, [&] { return cudaIpcCloseMemHandle(opened); });
  }

  Stream create_stream(int ordinal) override {
    cudaStream_t stream = nullptr;
    check(on(ordinal, [&] { return cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking); }),
          "create a stream");
    return {stream, ordinal};
  }

  void destroy(Stream stream) noexcept override {
    on(stream.ordinal, [&] { return cudaStreamDestroy(handle_of(stream)); });
  }

  void synchronize(Stream stream) override {
    check(on(stream.ordinal,
             [&] {
               // In a thread without a context, the runtime would otherwise make one on GPU 0.
               CUcontext own = nullptr;
               if (stream.ordinal < 0 &&
                   driver_.get_stream_context(handle_of(stream), &own) == CUDA_SUCCESS)
                 driver_.set_context(own);
               return cudaStreamSynchronize(handle_of(stream));
             }),
          "finish the work on a stream");
  }

  memory::Event record(Stream stream) override {
    cudaEvent_t event = nullptr;
    check(on_uncaptured(stream,
                        [&] {
                          cudaError_t status =
                              cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
                          if (status != cudaSuccess) return status;
                          status = cudaEventRecord(event, handle_of(stream));
                          if (status != cudaSuccess) cudaEventDestroy(event);
                          return status;
                        }),
          "record an event");
    return {event, stream.ordinal};
  }

  void wait(Stream stream, memory::Event event) override {
    check(on_uncaptured(
              stream, [&] { return cudaStreamWaitEvent(handle_of(stream), handle_of(event), 0); }),
          "wait for an event");
  }

  void destroy(memory::Event event) noexcept override {
    on(event.ordinal, [&] { return cudaEventDestroy(handle_of(event)); });
  }

  std::byte* allocate_for(Stream stream, std::size_t size) override {
    cudaMemPool_t pool = pool_of(stream.ordinal);
    void* memory = nullptr;
    check(on_uncaptured(
              stream,
              [&] { return cudaMallocFromPoolAsync(&memory, size, pool, handle_of(stream)); }),
          "allocate memory on a stream");
    return static_cast<std::byte*>(memory);
  }

  void release_after(Stream stream, std::byte* memory) noexcept override {
    on(stream.ordinal, [&] { return cudaFreeAsync(memory, handle_of(stream)); });
  }

  void copy(Stream stream, const std::byte* from, std::byte* to, std::size_t size) override {
    check(on(stream.ordinal,
             [&] { return cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, handle_of(stream)); }),
          "copy memory");
  }

  void launch(Stream stream, const memory::DeviceJob& job) override {
    check(on(stream.ordinal, [&] { return cuda::launch(job, handle_of(stream)); }),
          "launch a kernel");
  }

  void launch(Stream stream, const memory::CodecJob& job) override {
    check(on(stream.ordinal, [&] { return cuda::launch(job, handle_of(stream)); }),
          "launch the codec");
  }

  void launch(Stream stream, const graph::DeviceJob& job) override {
    if (const auto* sorting = std::get_if<graph::SortJob>(&job.step)) {
      cudaMemPool_t pool = pool_of(stream.ordinal);
      check(on(stream.ordinal, [&] { return cuda::sort(*sorting, pool, handle_of(stream)); }),
            "sort the edges");
    } else if (const auto* indexing = std::get_if<graph::IndexJob>(&job.step)) {
      check(on(stream.ordinal, [&] { return cuda::launch(*indexing, handle_of(stream)); }),
            "index the edges");
    } else {
      const auto& gather = std::get<graph::GatherJob>(job.step);
      check(on(stream.ordinal, [&] { return cuda::launch(gather, handle_of(stream)); }),
            "launch a graph kernel");
    }
  }

  void begin_range(const char* name) noexcept override { nvtxRangePushA(name); }
  void end_range() noexcept override { nvtxRangePop(); }

 private:
  /// Restores the thread's context itself. Setting its old device would create one where there was
  /// none.
  template <class Action>
  cudaError_t on(int ordinal, const Action& action) const noexcept {
    CUcontext before = nullptr;
    driver_.get_context(&before);
    cudaError_t status = ordinal < 0 ? cudaSuccess : cudaSetDevice(ordinal);
    if (status == cudaSuccess) status = action();
    driver_.set_context(before);
    return status;
  }

  /// A captured CUDA graph would go on using a plan's memory after the plan has gone.
  template <class Action>
  cudaError_t on_uncaptured(Stream stream, const Action& action) const noexcept {
    return on(stream.ordinal, [&] {
      cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
      const cudaError_t status = cudaStreamIsCapturing(handle_of(stream), &capture);
      if (status != cudaSuccess) return status;
      return capture == cudaStreamCaptureStatusNone ? action() : cudaErrorStreamCaptureUnsupported;
    });
  }

  /// The default pool gives all back at every synchronisation, and its settings are the program's.
  cudaMemPool_t pool_of(int ordinal) {
    const std::scoped_lock lock{mutex_};
    cudaMemPool_t& pool = pools_[ordinal];
    if (pool != nullptr) return pool;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = ordinal;
    std::uint64_t kept = 512 << 20;
    check(on(ordinal,
             [&] {
               cudaMemPool_t made = nullptr;
               const cudaError_t status = cudaMemPoolCreate(&made, &properties);
               if (status != cudaSuccess) return status;
               pool = made;
               return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept);
             }),
          "create a memory pool");
    return pool;
  }

  Driver driver_;
  std::mutex mutex_;
  std::map<int, cudaMemPool_t> pools_;
};

template <class Function>
bool look_up(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace

extern "C" ALLFOLD_API memory::Device* allfold_open_device(int interface_version) {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  Driver driver{};
  const bool is_usable = interface_version == memory::Device::interface_version &&
                         library != nullptr &&
                         look_up(library, "cuPointerGetAttributes", driver.get_attributes) &&
                         look_up(library, "cuCtxGetCurrent", driver.get_context) &&
                         look_up(library, "cuCtxSetCurrent", driver.set_context) &&
                         look_up(library, "cuStreamGetCtx", driver.get_stream_context);
  return is_usable ? new (std::nothrow) CudaDevice{driver} : nullptr;
}

}  // namespace allfold::cuda
