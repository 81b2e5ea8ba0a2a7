// The stand-in for CUDA's runtime and driver: its state, and the calls about the GPU itself.
#include "stand_in.hpp"

#include <fmt/format.h>

namespace allfold::ptx {

StandIn& StandIn::get() {
  static auto* const only = new StandIn;
  return *only;
}

void StandIn::enqueue(cudaStream_t handle, std::function<void()> work) {
  if (const auto& capture = stream(handle).capture) return capture->work.push_back(std::move(work));
  stream(handle).pending.push_back(std::move(work));
  if (handle != nullptr && !controls.delays_all_work && random() % 4 == 0) drain(handle);
}

bool StandIn::run_next(cudaStream_t handle) {
  auto& pending = stream(handle).pending;
  if (pending.empty()) return false;
  const std::function<void()> work = std::move(pending.front());
  pending.pop_front();
  work();
  return true;
}

void StandIn::drain(cudaStream_t handle) {
  while (run_next(handle)) {
  }
}

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

cudaError_t call(const std::function<cudaError_t(StandIn&)>& body) noexcept {
  StandIn& gpu = StandIn::get();
  const std::scoped_lock lock{gpu.mutex};
  try {
    if (this_thread().context == nullptr) throw Fault{"a call would create a context on GPU 0"};
    return body(gpu);
  } catch (const std::exception& fault) {
    gpu.message = fault.what();
    if (gpu.controls.expects_faults) return cudaErrorIllegalAddress;
    std::fprintf(stderr, "stand-in GPU: %s\n", fault.what());
    std::abort();
  }
}

cudaError_t unsafe_call(const std::function<cudaError_t(StandIn&)>& body) noexcept {
  return call([&](StandIn& gpu) {
    if (gpu.captures == 0 || this_thread().capture_mode == cudaStreamCaptureModeRelaxed)
      return body(gpu);
    gpu.has_broken_a_capture = true;
    return cudaErrorStreamCaptureUnsupported;
  });
}

}  // namespace allfold::ptx

using namespace allfold::ptx;

// NOLINTBEGIN(*-naming, *-inconsistent-declaration-parameter-name)
extern "C" {

Controls* allfold_ptx_controls() { return &StandIn::get().controls; }

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorIllegalAddress) return StandIn::get().message.c_str();
  return error == cudaErrorMemoryAllocation ? "out of memory" : "the stand-in refuses";
}
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }

CUresult cuInit(unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* count) { return *count = 1, CUDA_SUCCESS; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int* ordinal) { return *ordinal = 0, cudaSuccess; }
CUresult cuStreamGetCtx(CUstream /*stream*/, CUcontext* context) {
  *context = reinterpret_cast<CUcontext>(&StandIn::get());
  return CUDA_SUCCESS;
}
cudaError_t cudaSetDevice(int ordinal) {
  if (ordinal != 0) return cudaErrorInvalidDevice;
  cuStreamGetCtx(nullptr, &this_thread().context);
  return cudaSuccess;
}
CUresult cuCtxGetCurrent(CUcontext* context) {
  return *context = this_thread().context, CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext context) {
  return this_thread().context = context, CUDA_SUCCESS;
}

// An H100, but with few multiprocessors.
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*ordinal*/) {
  switch (attribute) {
    case cudaDevAttrMultiProcessorCount: return *value = 2, cudaSuccess;
    case cudaDevAttrMaxGridDimX: return *value = INT32_MAX, cudaSuccess;
    case cudaDevAttrComputeCapabilityMajor: return *value = 9, cudaSuccess;
    case cudaDevAttrComputeCapabilityMinor: return *value = 0, cudaSuccess;
    default: return cudaErrorNotSupported;
  }
}
}
// NOLINTEND(*-naming, *-inconsistent-declaration-parameter-name)
