#include "cuda/bodies.hpp"
#include "cuda/launch.hpp"

namespace allfold::cuda {
namespace {

template <class Body>
__global__ void __launch_bounds__(threads_per_block)
    run_strips(Body body, const __grid_constant__ memory::DeviceJob job) {
  const Strip strip = job.strips[blockIdx.y];
  body(strip, {std::uint64_t{blockIdx.x} * threads_per_block + threadIdx.x,
               std::uint64_t{gridDim.x} * threads_per_block});
}

}  // namespace

cudaError_t launch(const memory::DeviceJob& job, cudaStream_t stream) {
  cudaError_t status = cudaErrorInvalidValue;
  with_body(job, [&]<class Body>(Body body) {
    const cudaLaunchConfig_t grid{.gridDim = {blocks_per_strip<Body>(job), job.strip_count},
                                  .blockDim = threads_per_block,
                                  .stream = stream};
    status = cudaLaunchKernelEx(&grid, run_strips<Body>, body, job);
    return true;
  });
  return status;
}

}  // namespace allfold::cuda
