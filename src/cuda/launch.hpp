#pragma once

#include <cuda_runtime_api.h>

#include "graph/device/jobs.hpp"
#include "memory/device/device.hpp"

namespace allfold::cuda {

/// Enqueues the job on a stream of the current GPU.
cudaError_t launch(const memory::DeviceJob& job, cudaStream_t stream);
cudaError_t launch(const memory::CodecJob& job, cudaStream_t stream);
cudaError_t launch(const graph::IndexJob& job, cudaStream_t stream);
cudaError_t launch(const graph::GatherJob& job, cudaStream_t stream);
/// Takes its scratch memory from `pool`.
cudaError_t sort(const graph::SortJob& job, cudaMemPool_t pool, cudaStream_t stream);

}  // namespace allfold::cuda
