#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <utility>

#include "launch.hpp"

// CUDA's headers leave these types to the runtime.
struct CUgraph_st {
  std::vector<std::function<void()>> work;
  std::vector<std::shared_ptr<void>> owned;
  bool is_invalid = false;
};

struct CUstream_st {
  std::deque<std::function<void()>> pending;
  std::unique_ptr<CUgraph_st> capture;
};

namespace allfold::ptx {

/// The one GPU of the stand-in runtime. Work on a stream runs either at once or not before the host
/// waits for it, at random, so that a missing wait shows.
class StandIn {
 public:
  static StandIn& get();

  Controls controls;
  AddressSpace memory;
  std::recursive_mutex mutex;
  std::minstd_rand random{1};
  std::string message;  ///< Of the last fault.
  int captures = 0;
  bool has_broken_a_capture = false;

  CUstream_st& stream(cudaStream_t handle) { return handle != nullptr ? *handle : default_stream_; }
  void enqueue(cudaStream_t handle, std::function<void()> work);
  /// Gives false if there was none.
  bool run_next(cudaStream_t handle);
  void drain(cudaStream_t handle);

 private:
  CUstream_st default_stream_;
};

struct ThreadState {
  CUcontext context = nullptr;
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
};

ThreadState& this_thread();

/// Runs one call of the API, which like the real one would create a context if there were none.
cudaError_t call(const std::function<cudaError_t(StandIn&)>& body) noexcept;
/// The same for one that is forbidden while any stream is captured, unless the thread's mode is
/// relaxed.
cudaError_t unsafe_call(const std::function<cudaError_t(StandIn&)>& body) noexcept;

}  // namespace allfold::ptx
