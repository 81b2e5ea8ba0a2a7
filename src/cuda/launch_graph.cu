#include "cuda/graph_bodies.hpp"
#include "cuda/launch.hpp"

namespace allfold::cuda {
namespace {

using graph::Grid;

__device__ Thread this_thread() {
  return {std::uint64_t{blockIdx.x} * Grid::block_size + threadIdx.x,
          std::uint64_t{gridDim.x} * Grid::block_size};
}

__global__ void __launch_bounds__(Grid::block_size)
    run_indexing(const __grid_constant__ graph::IndexJob job) {
  index_edges(job, this_thread());
}

template <class Body>
__global__ void __launch_bounds__(Grid::block_size)
    run_gather(const __grid_constant__ graph::GatherJob job) {
  Body{}(job, this_thread(), blockIdx.y);
}

cudaLaunchConfig_t config_of(Grid grid, cudaStream_t stream) {
  return {.gridDim = {grid.blocks, grid.slabs}, .blockDim = Grid::block_size, .stream = stream};
}

}  // namespace

cudaError_t launch(const graph::IndexJob& job, cudaStream_t stream) {
  const cudaLaunchConfig_t config = config_of(job.grid, stream);
  return cudaLaunchKernelEx(&config, run_indexing, job);
}

cudaError_t launch(const graph::GatherJob& job, cudaStream_t stream) {
  const cudaLaunchConfig_t config = config_of(job.grid, stream);
  return with_gather_body(job, [&]<class Body>(Body /*body*/) {
    return cudaLaunchKernelEx(&config, run_gather<Body>, job);
  });
}

}  // namespace allfold::cuda
