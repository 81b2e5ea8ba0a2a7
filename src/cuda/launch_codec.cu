#include <cub/block/block_scan.cuh>

#include "cuda/codec_bodies.hpp"
#include "cuda/launch.hpp"

namespace allfold::cuda {
namespace {

using Scan = cub::BlockScan<std::uint64_t, team_size, cub::BLOCK_SCAN_WARP_SCANS>;

/// The bodies are written for both sides, so these are too; only the device calls them.
struct ThreadBlock {
  Scan::TempStorage* storage;

  template <class Work>
  ALLFOLD_ANYWHERE void each(Work work) const {
#ifdef __CUDA_ARCH__
    __syncthreads();  // Slower members may still be reading what the last phase left.
    work(threadIdx.x);
    __syncthreads();
#endif
  }

  ALLFOLD_ANYWHERE std::uint64_t scan(std::uint64_t* values) const {
    std::uint64_t total = 0;
#ifdef __CUDA_ARCH__
    Scan{*storage}.ExclusiveSum(values[threadIdx.x], values[threadIdx.x], total);
    __syncthreads();
#endif
    return total;
  }
};

template <class T>
__global__ void __launch_bounds__(team_size)
    run_chunks(const __grid_constant__ memory::CodecJob job) {
  __shared__ ChunkCells cells;
  __shared__ Scan::TempStorage storage;
  for (std::uint64_t chunk = blockIdx.x; chunk < job.chunks(); chunk += gridDim.x) {
    ChunkBody<T, ThreadBlock>{{&storage}, cells, job, chunk}.run();
  }
}

__global__ void run_search(const __grid_constant__ memory::CodecJob job) {
  search_stream(job, {std::uint64_t{blockIdx.x} * blockDim.x + threadIdx.x,
                      std::uint64_t{gridDim.x} * blockDim.x});
}

}  // namespace

cudaError_t launch(const memory::CodecJob& job, cudaStream_t stream) {
  constexpr unsigned searchers_per_block = 32;
  const auto grid = [&](std::uint64_t blocks, unsigned threads) {
    return cudaLaunchConfig_t{
        .gridDim = static_cast<unsigned>(std::min<std::uint64_t>(blocks, 1 << 20)),
        .blockDim = threads,
        .stream = stream};
  };
  if (is_search(job)) {
    const cudaLaunchConfig_t config =
        grid(divide_up(job.run_count(), searchers_per_block), searchers_per_block);
    return cudaLaunchKernelEx(&config, run_search, job);
  }
  const cudaLaunchConfig_t config = grid(job.chunks(), team_size);
  return with_float(job.scalar, [&]<class T>(T /*zero*/) {
    return cudaLaunchKernelEx(&config, run_chunks<T>, job);
  });
}

}  // namespace allfold::cuda
