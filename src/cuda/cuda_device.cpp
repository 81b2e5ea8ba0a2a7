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
  decltype(&cuCtxGetCurrent) get_context;
  decltype(&cuCtxSetCurrent) set_context;
  CUresult (*get_stream_context)(CUstream, CUcontext*);
};

class CudaDevice final : public memory::Device {
 public:
  CudaDevice(const Driver& driver, GetAttributes get_attributes)
      : Device{get_attributes}, driver_{driver} {}

  [[nodiscard]] bool has_module() const noexcept override { return true; }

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
    check(on(stream, [&] { return cudaStreamSynchronize(handle_of(stream)); }),
          "finish the work on a stream");
  }

  memory::Event record(Stream stream) override {
    cudaEvent_t event = nullptr;
    int ordinal = 0;
    check(on(stream,
             [&] {
               cudaError_t status = cudaGetDevice(&ordinal);
               if (status == cudaSuccess)
                 status = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
               if (status != cudaSuccess) return status;
               status = cudaEventRecord(event, handle_of(stream));
               if (status != cudaSuccess) cudaEventDestroy(event);
               return status;
             }),
          "record an event");
    return {event, ordinal};
  }

  void wait(Stream stream, memory::Event event) override {
    check(on(stream, [&] { return cudaStreamWaitEvent(handle_of(stream), handle_of(event), 0); }),
          "wait for an event");
  }

  void await(memory::Event event) override {
    check(on(event.ordinal, [&] { return cudaEventSynchronize(handle_of(event)); }),
          "wait for an event");
  }

  bool has_passed(memory::Event event) override {
    const cudaError_t status = on(event.ordinal, [&] { return cudaEventQuery(handle_of(event)); });
    if (status != cudaErrorNotReady) check(status, "finish the work on a stream");
    return status == cudaSuccess;
  }

  bool is_captured(Stream stream) override { return graph_of(stream) != nullptr; }

  void after_captured_graph(Stream stream, void (*function)(void*), void* argument) override {
    cudaGraph_t graph = graph_of(stream);
    check(on(stream,
             [&] {
               cudaUserObject_t object = nullptr;
               const cudaError_t status = cudaUserObjectCreate(&object, argument, function, 1,
                                                               cudaUserObjectNoDestructorSync);
               return status != cudaSuccess
                          ? status
                          : cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove);
             }),
          "tie memory to a CUDA graph");
  }

  void destroy(memory::Event event) noexcept override {
    on(event.ordinal, [&] { return cudaEventDestroy(handle_of(event)); });
  }

  std::byte* allocate_for(Stream stream, std::size_t size) override {
    cudaMemPool_t pool = pool_of(stream.ordinal);
    void* memory = nullptr;
    check(
        on(stream, [&] { return cudaMallocFromPoolAsync(&memory, size, pool, handle_of(stream)); }),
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

  void fill(Stream stream, std::span<std::byte> memory, std::byte value) override {
    check(on(stream,
             [&] {
               return cudaMemsetAsync(memory.data(), static_cast<int>(value), memory.size(),
                                      handle_of(stream));
             }),
          "fill memory");
  }

  void launch(Stream stream, const memory::DeviceJob& job) override { enqueue(stream, job); }
  void launch(Stream stream, const memory::CodecJob& job) override { enqueue(stream, job); }
  void launch(Stream stream, const graph::DeviceJob& job) override {
    std::visit([&](const auto& step) { enqueue(stream, step); }, job.step);
  }

  std::size_t scratch_size(Stream stream, const graph::SortJob& job) override {
    std::size_t size = 0;
    check(on(stream, [&] { return cuda::measure_scratch(job, size); }), "plan a sort");
    return size;
  }

  void begin_range(const char* name) noexcept override { nvtxRangePushA(name); }
  void end_range() noexcept override { nvtxRangePop(); }

 private:
  /// Restores the thread's context itself. Setting its old device would create one where there was
  /// none. While the program captures a stream, CUDA forbids many calls on other streams too,
  /// unless the thread's mode is relaxed.
  template <class Action>
  cudaError_t on(int ordinal, const Action& action) const noexcept {
    CUcontext before = nullptr;
    driver_.get_context(&before);
    cudaError_t status = cudaSetDevice(ordinal);
    if (status == cudaSuccess) status = action_in_relaxed_mode(action);
    driver_.set_context(before);
    return status;
  }

  template <class Action>
  static cudaError_t action_in_relaxed_mode(const Action& action) {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    const cudaError_t status = action();
    cudaThreadExchangeStreamCaptureMode(&mode);
    return status;
  }

  template <class Action>
  cudaError_t on(Stream stream, const Action& action) const noexcept {
    if (stream.ordinal >= 0) return on(stream.ordinal, action);
    // In a thread without a context, the runtime would otherwise make one on GPU 0.
    CUcontext before = nullptr;
    CUcontext own = nullptr;
    driver_.get_context(&before);
    if (driver_.get_stream_context(handle_of(stream), &own) == CUDA_SUCCESS)
      driver_.set_context(own);
    const cudaError_t status = action_in_relaxed_mode(action);
    driver_.set_context(before);
    return status;
  }

  void enqueue(Stream stream, const auto& job) const {
    check(on(stream, [&] { return cuda::launch(job, handle_of(stream)); }), "launch a kernel");
  }

  /// Null unless the stream is being captured, which the default one cannot be.
  [[nodiscard]] cudaGraph_t graph_of(Stream stream) const {
    if (stream.handle == nullptr) return nullptr;
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaGraph_t graph = nullptr;
    check(
        on(stream,
           [&] { return cudaStreamGetCaptureInfo(handle_of(stream), &capture, nullptr, &graph); }),
        "look at a stream");
    return capture == cudaStreamCaptureStatusActive ? graph : nullptr;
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
    // Plans of a gigabyte, and the scratch memory to make one, stay mapped from call to call.
    std::uint64_t kept = std::uint64_t{2} << 30;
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

extern "C" ALLFOLD_API memory::Device* allfold_open_device(
    int interface_version, void* library, memory::Device::GetAttributes get_attributes) {
  Driver driver{};
  const bool is_usable = interface_version == memory::Device::interface_version &&
                         look_up(library, "cuCtxGetCurrent", driver.get_context) &&
                         look_up(library, "cuCtxSetCurrent", driver.set_context) &&
                         look_up(library, "cuStreamGetCtx", driver.get_stream_context);
  return is_usable ? new (std::nothrow) CudaDevice{driver, get_attributes} : nullptr;
}

}  // namespace allfold::cuda
