#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "stand_in.hpp"

namespace allfold::ptx {
namespace {

struct SharedFile {
  std::int64_t process;
  std::int64_t file;
  std::size_t size;
  std::array<std::byte, 40> unused{};
};

void* pointer_to(const AddressSpace::Region& region) {
  return reinterpret_cast<void*>(region.address);  // NOLINT(performance-no-int-to-ptr)
}

std::size_t& bytes_of(StandIn& gpu, Kind kind) {
  return kind == Kind::pinned ? gpu.controls.pinned_bytes : gpu.controls.device_bytes;
}

cudaError_t take(StandIn& gpu, Kind kind, std::size_t size, void** memory) {
  if (kind == Kind::pinned ? gpu.controls.has_no_pinned_memory : gpu.controls.has_no_device_memory)
    return cudaErrorMemoryAllocation;
  *memory = size == 0 ? nullptr : pointer_to(gpu.memory.allocate(kind, size));
  bytes_of(gpu, kind) += size;
  return cudaSuccess;
}

cudaError_t allocate(Kind kind, std::size_t size, void** memory) {
  return unsafe_call([&](StandIn& gpu) {
    ++gpu.controls.counts.allocations;
    return take(gpu, kind, size, memory);
  });
}

cudaError_t give_back(StandIn& gpu, void* memory) {
  if (memory == nullptr) return cudaSuccess;
  const AddressSpace::Region region = gpu.memory.remove(address_of(memory));
  bytes_of(gpu, region.kind) -= region.size;
  return cudaSuccess;
}

/// On a stream that is being captured, a pool's calls become part of the graph.
cudaError_t call_on(cudaStream_t stream, const std::function<cudaError_t(StandIn&)>& body) {
  return StandIn::get().stream(stream).capture ? call(body) : unsafe_call(body);
}

std::map<void*, void*>& aliases() {
  static auto* const of_host_memory = new std::map<void*, void*>;
  return *of_host_memory;
}

}  // namespace
}  // namespace allfold::ptx

using namespace allfold::ptx;

// NOLINTBEGIN(*-naming, *-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaMalloc(void** memory, std::size_t size) {
  return allocate(Kind::device, size, memory);
}
cudaError_t cudaMallocManaged(void** memory, std::size_t size, unsigned /*flags*/) {
  return allocate(Kind::managed, size, memory);
}
cudaError_t cudaHostAlloc(void** memory, std::size_t size, unsigned /*flags*/) {
  return allocate(Kind::pinned, size, memory);
}

// Unlike the real ones, these do not finish pending work, so that none comes to rely on that.
cudaError_t cudaFree(void* memory) {
  return unsafe_call([&](StandIn& gpu) { return give_back(gpu, memory); });
}
cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
  return unsafe_call(
      [&](StandIn& gpu) { return *pool = reinterpret_cast<cudaMemPool_t>(&gpu), cudaSuccess; });
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*name*/,
                                    void* /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t size, cudaMemPool_t /*pool*/,
                                    cudaStream_t stream) {
  return call_on(stream, [&](StandIn& gpu) {
    const cudaError_t status = take(gpu, Kind::device, size, memory);
    // Whoever uses the memory before the stream has come this far loses what it wrote.
    if (status == cudaSuccess) {
      gpu.enqueue(stream, [&gpu, size, address = address_of(*memory)] {
        std::memset(gpu.memory.require(address, size).contents, 0x5a, size);
      });
    }
    return status;
  });
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  return call_on(stream, [&](StandIn& gpu) {
    const auto release = [&gpu](void* pointer) { give_back(gpu, pointer); };
    if (const auto& capture = gpu.stream(stream).capture) {
      capture->owned.emplace_back(memory, release);
    } else {
      gpu.enqueue(stream, [=] { release(memory); });
    }
    return cudaSuccess;
  });
}

cudaError_t cudaHostRegister(void* memory, std::size_t size, unsigned /*flags*/) {
  return unsafe_call([&](StandIn& gpu) {
    if (gpu.controls.refuses_pinning) return cudaErrorNotSupported;
    aliases()[memory] = pointer_to(gpu.memory.alias({static_cast<std::byte*>(memory), size}));
    return cudaSuccess;
  });
}
cudaError_t cudaHostGetDevicePointer(void** mapped, void* memory, unsigned /*flags*/) {
  return call([&](StandIn& /*gpu*/) { return *mapped = aliases().at(memory), cudaSuccess; });
}
cudaError_t cudaHostUnregister(void* memory) {
  return unsafe_call([&](StandIn& gpu) {
    gpu.memory.remove(address_of(aliases().at(memory)));
    aliases().erase(memory);
    return cudaSuccess;
  });
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* memory) {
  return call([&](StandIn& gpu) {
    const auto& region = gpu.memory.require(address_of(memory), 1);
    *handle = std::bit_cast<cudaIpcMemHandle_t>(SharedFile{getpid(), region.file, region.size});
    return cudaSuccess;
  });
}
cudaError_t cudaIpcOpenMemHandle(void** memory, cudaIpcMemHandle_t handle, unsigned /*flags*/) {
  return unsafe_call([&](StandIn& gpu) {
    if (gpu.controls.refuses_ipc) return cudaErrorNotSupported;
    const auto shared = std::bit_cast<SharedFile>(handle);
    const std::string path = fmt::format("/proc/{}/fd/{}", shared.process, shared.file);
    *memory = pointer_to(
        gpu.memory.map(open(path.c_str(), O_RDWR | O_CLOEXEC), Kind::device, shared.size));
    return cudaSuccess;
  });
}
cudaError_t cudaIpcCloseMemHandle(void* memory) {
  return unsafe_call(
      [&](StandIn& gpu) { return gpu.memory.remove(address_of(memory)), cudaSuccess; });
}

// Pageable memory is a fault, as a copy of it would make the host wait.
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t size, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return call([&](StandIn& gpu) {
    gpu.enqueue(stream, [=, &gpu] {
      const auto& source = gpu.memory.require(address_of(from), size);
      const auto& target = gpu.memory.require(address_of(to), size);
      if (source.kind == Kind::pinned || target.kind == Kind::pinned)
        gpu.controls.counts.bus_bytes += size;
      std::memmove(target.at(address_of(to)), source.at(address_of(from)), size);
    });
    return cudaSuccess;
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t size, cudaStream_t stream) {
  return call([&](StandIn& gpu) {
    gpu.enqueue(stream, [=, &gpu] {
      std::memset(gpu.memory.require(address_of(to), size).at(address_of(to)), value, size);
    });
    return cudaSuccess;
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* names, void** values,
                                CUdeviceptr address) {
  const std::scoped_lock lock{StandIn::get().mutex};
  const auto* region = StandIn::get().memory.find(address);
  for (unsigned at = 0; at < count; ++at) {
    int& value = *static_cast<int*>(values[at]);
    if (names[at] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
      value = region == nullptr              ? 0
              : region->kind == Kind::pinned ? CU_MEMORYTYPE_HOST
                                             : CU_MEMORYTYPE_DEVICE;
    } else if (names[at] == CU_POINTER_ATTRIBUTE_IS_MANAGED) {
      value = region != nullptr && region->kind == Kind::managed ? 1 : 0;
    } else if (names[at] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
      value = region != nullptr ? 0 : CU_DEVICE_INVALID;
    } else {
      return CUDA_ERROR_NOT_SUPPORTED;
    }
  }
  return CUDA_SUCCESS;
}
}
// NOLINTEND(*-naming, *-inconsistent-declaration-parameter-name)
