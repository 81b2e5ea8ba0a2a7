// The calls by which nvcc's objects register their kernels and launch them.
#include <cstring>
#include <optional>

#include "stand_in.hpp"

namespace allfold::ptx {
namespace {

constexpr std::size_t usual_shared_limit = 48 << 10;

struct FatBinary {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_size;
  std::uint64_t size;
};

struct FatBinaryWrapper {
  std::int32_t magic;
  std::int32_t version;
  const FatBinary* binary;
};

struct Function {
  const FatBinary* binary;
  const char* name;
  std::optional<Kernel> kernel;
  std::size_t dynamic_shared_limit = 0;
};

std::map<const void*, Function>& functions() {
  static auto* const by_host_address = new std::map<const void*, Function>;
  return *by_host_address;
}

/// The text for the newest GPU comes last.
std::string_view ptx_in(const FatBinary& binary) {
  const std::string_view all{reinterpret_cast<const char*>(&binary),
                             binary.header_size + binary.size};
  const std::size_t start = all.rfind("\n.target sm_");
  if (start == std::string_view::npos) throw Fault{"an object has no uncompressed PTX"};
  return &all[start];
}

Launch launch_of(const cudaLaunchConfig_t& shape, Function& function, void** arguments) {
  if (!function.kernel) function.kernel = parse_kernel(ptx_in(*function.binary), function.name);
  const Kernel& kernel = *function.kernel;
  const dim3 grid = shape.gridDim;
  const dim3 block = shape.blockDim;
  if (grid.x - 1 >= INT32_MAX || grid.y - 1 >= UINT16_MAX || block.x * block.y - 1 >= 1024 ||
      grid.z * block.z != 1 ||
      shape.dynamicSmemBytes >
          std::max(function.dynamic_shared_limit, usual_shared_limit - kernel.shared_size))
    throw Fault{"a launch is beyond CUDA's limits: " + kernel.name};
  Launch launch{&kernel,
                {grid.x, grid.y},
                {block.x, block.y},
                shape.dynamicSmemBytes,
                std::vector<std::byte>(kernel.parameter_size)};
  for (const auto [offset, size] : kernel.parameters)
    std::memcpy(&launch.parameters[offset], *arguments++, size);
  return launch;
}

thread_local cudaLaunchConfig_t pushed;

}  // namespace
}  // namespace allfold::ptx

using namespace allfold::ptx;

// NOLINTBEGIN(*-naming, *-inconsistent-declaration-parameter-name, *-reserved-identifier)
extern "C" {

const void* __cudaRegisterFatBinary(const FatBinaryWrapper* wrapper) { return wrapper->binary; }
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterVar() {}
void __cudaRegisterFunction(const FatBinary* binary, const void* host_function, const char* name) {
  functions()[host_function] = {binary, name};
}
cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  return *kernel = function, cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* shape, const void* function,
                                void** arguments) {
  return call([&](StandIn& gpu) {
    if (gpu.controls.fails_launches) return cudaErrorLaunchFailure;
    gpu.enqueue(shape->stream,
                [&gpu, launch = launch_of(*shape, functions().at(function), arguments)] {
                  run(launch, gpu.memory, gpu.controls);
                });
    return cudaSuccess;
  });
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared,
                                     cudaStream_t stream) {
  return pushed = {grid, block, shared, stream}, 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared,
                                       cudaStream_t* stream) {
  std::tie(*grid, *block, *shared, *stream) =
      std::tie(pushed.gridDim, pushed.blockDim, pushed.dynamicSmemBytes, pushed.stream);
  return cudaSuccess;
}
cudaError_t __cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                               std::size_t shared, cudaStream_t stream) {
  const cudaLaunchConfig_t shape{grid, block, shared, stream};
  return cudaLaunchKernelExC(&shape, function, arguments);
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute name, int value) {
  return call([&](StandIn& /*gpu*/) {
    if (name != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaErrorNotSupported;
    functions().at(function).dynamic_shared_limit = value;
    return cudaSuccess;
  });
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return call([&](StandIn& /*gpu*/) {
    constexpr std::string_view before_version = "\n.target sm_";
    *attributes = {};
    attributes->ptxVersion = std::stoi(
        std::string{ptx_in(*functions().at(function).binary).substr(before_version.size(), 4)});
    return cudaSuccess;
  });
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                   const void* /*function*/,
                                                                   int /*threads*/,
                                                                   std::size_t /*shared*/,
                                                                   unsigned /*flags*/) {
  return *blocks = 1, cudaSuccess;
}
}
// NOLINTEND(*-naming, *-inconsistent-declaration-parameter-name, *-reserved-identifier)
