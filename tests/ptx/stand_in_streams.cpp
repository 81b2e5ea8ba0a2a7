// Streams, events, and the capture of a stream into a graph.
#include "stand_in.hpp"

struct CUevent_st {
  cudaStream_t stream = nullptr;
  std::shared_ptr<bool> is_reached = std::make_shared<bool>(true);

  void reach(allfold::ptx::StandIn& gpu) const {
    while (!*is_reached && gpu.run_next(stream)) {
    }
  }
};

struct CUuserObject_st {
  std::shared_ptr<void> owned;
};

using namespace allfold::ptx;

namespace {

/// Nothing may wait for a stream that is being captured, nor may it wait for work outside.
cudaError_t unless_captured(cudaStream_t stream, StandIn& gpu, const std::function<void()>& body) {
  const auto& capture = gpu.stream(stream).capture;
  if (!capture) return body(), cudaSuccess;
  capture->is_invalid = true;
  return cudaErrorStreamCaptureUnsupported;
}

CUresult driver_call(const std::function<CUresult(StandIn&)>& body) {
  const std::scoped_lock lock{StandIn::get().mutex};
  return body(StandIn::get());
}

}  // namespace

// NOLINTBEGIN(*-naming, *-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return call([&](StandIn& /*gpu*/) { return *stream = new CUstream_st, cudaSuccess; });
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&](StandIn& gpu) { return gpu.drain(stream), delete stream, cudaSuccess; });
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return unsafe_call([&](StandIn& gpu) {
    ++gpu.controls.counts.synchronisations;
    return unless_captured(stream, gpu, [&] { gpu.drain(stream); });
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return call([&](StandIn& /*gpu*/) { return *event = new CUevent_st, cudaSuccess; });
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call([&](StandIn& gpu) {
    return unless_captured(stream, gpu, [&] {
      *event = {stream, std::make_shared<bool>(false)};
      gpu.enqueue(stream, [is_reached = event->is_reached] { *is_reached = true; });
    });
  });
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return call([&](StandIn& gpu) {
    return unless_captured(
        stream, gpu, [&] { gpu.enqueue(stream, [&gpu, mark = *event] { mark.reach(gpu); }); });
  });
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return unsafe_call([&](StandIn& gpu) {
    ++gpu.controls.counts.synchronisations;
    return event->reach(gpu), cudaSuccess;
  });
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
  return unsafe_call([&](StandIn& gpu) {
    if (!gpu.controls.delays_all_work && gpu.random() % 2 == 0) event->reach(gpu);
    return *event->is_reached ? cudaSuccess : cudaErrorNotReady;
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return std::swap(*mode, this_thread().capture_mode), cudaSuccess;
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* /*id*/, cudaGraph_t* graph,
                                     const cudaGraphNode_t** /*nodes*/,
                                     const cudaGraphEdgeData** /*edges*/, std::size_t* /*count*/) {
  return call([&](StandIn& gpu) {
    *graph = gpu.stream(stream).capture.get();
    *status = *graph != nullptr ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
  });
}
cudaError_t cudaUserObjectCreate(cudaUserObject_t* object, void* pointer, cudaHostFn_t destroy,
                                 unsigned /*references*/, unsigned /*flags*/) {
  const auto without_cuda = [destroy](void* owned) {
    // Any call of the API is then a fault, as CUDA forbids them here.
    CUcontext context = std::exchange(this_thread().context, nullptr);
    destroy(owned);
    this_thread().context = context;
  };
  return *object = new CUuserObject_st{{pointer, without_cuda}}, cudaSuccess;
}
cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object,
                                      unsigned /*references*/, unsigned /*flags*/) {
  graph->owned.push_back(std::move(object->owned));
  return delete object, cudaSuccess;
}

// The tests capture through the driver, as they link no runtime.
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return driver_call([&](StandIn& gpu) {
    stream->capture = std::make_unique<CUgraph_st>();
    ++gpu.captures;
    return CUDA_SUCCESS;
  });
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return driver_call([&](StandIn& gpu) {
    --gpu.captures;
    *graph = stream->capture.release();
    const bool is_broken = std::exchange(gpu.has_broken_a_capture, false) || (*graph)->is_invalid;
    return is_broken ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
  });
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec* runnable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  return *runnable = reinterpret_cast<CUgraphExec>(new CUgraph_st{*graph}), CUDA_SUCCESS;
}
CUresult cuGraphLaunch(CUgraphExec runnable, CUstream stream) {
  return driver_call([&](StandIn& gpu) {
    gpu.stream(stream).pending.emplace_back([graph = *reinterpret_cast<CUgraph>(runnable)] {
      for (const auto& work : graph.work) work();
    });
    return CUDA_SUCCESS;
  });
}
CUresult cuGraphDestroy(CUgraph graph) {
  return driver_call([&](StandIn& /*gpu*/) { return delete graph, CUDA_SUCCESS; });
}
CUresult cuGraphExecDestroy(CUgraphExec runnable) {
  return cuGraphDestroy(reinterpret_cast<CUgraph>(runnable));
}
}
// NOLINTEND(*-naming, *-inconsistent-declaration-parameter-name)
