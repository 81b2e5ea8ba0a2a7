#include <cub/device/device_radix_sort.cuh>

#include "cuda/launch.hpp"

namespace allfold::cuda {

cudaError_t sort(const graph::SortJob& job, cudaMemPool_t pool, cudaStream_t stream) {
  void* scratch = nullptr;
  std::size_t size = 0;
  const auto run = [&] {
    return cub::DeviceRadixSort::SortPairs(scratch, size, job.keys, job.sorted_keys, job.places,
                                           job.sorted_places, job.size, 0, job.bits, stream);
  };
  cudaGetLastError();          // CUB would report an earlier error as its own.
  cudaError_t status = run();  // Without scratch, this only sets its size, which is never 0.
  if (status == cudaSuccess) status = cudaMallocFromPoolAsync(&scratch, size, pool, stream);
  if (status != cudaSuccess) return status;
  status = run();
  const cudaError_t freed = cudaFreeAsync(scratch, stream);
  return status == cudaSuccess ? freed : status;
}

}  // namespace allfold::cuda
