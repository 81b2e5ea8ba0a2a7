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
cudaError_t launch(const graph::SortJob& job, cudaStream_t stream);
cudaError_t measure_scratch(const graph::SortJob& job, std::size_t& size);
/// The part of a codec's job that takes each chunk, of which it has some.
cudaError_t launch_chunks(const memory::CodecJob& job, cudaStream_t stream);

}  // namespace allfold::cuda
