#pragma once

#include <cuda_runtime_api.h>

#include "memory/device/device.hpp"

namespace allfold::cuda {

/// Enqueues the job on a stream of the current GPU.
cudaError_t launch(const memory::DeviceJob& job, cudaStream_t stream);
cudaError_t launch(const memory::CodecJob& job, cudaStream_t stream);

}  // namespace allfold::cuda
