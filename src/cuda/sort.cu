#include <cub/device/device_radix_sort.cuh>

#include "cuda/launch.hpp"

namespace allfold::cuda {
namespace {

/// Without scratch, this only sets its size, which is never 0.
cudaError_t sort(const graph::SortJob& job, void* scratch, std::size_t& size, cudaStream_t stream) {
  cudaGetLastError();  // CUB would report an earlier error as its own.
  return cub::DeviceRadixSort::SortPairs(scratch, size, job.keys, job.sorted_keys, job.places,
                                         job.sorted_places, job.size, 0, job.bits, stream);
}

}  // namespace

cudaError_t measure_scratch(const graph::SortJob& job, std::size_t& size) {
  return sort(job, nullptr, size, nullptr);
}

cudaError_t launch(const graph::SortJob& job, cudaStream_t stream) {
  std::size_t size = job.scratch.size();
  return sort(job, job.scratch.data(), size, stream);
}

}  // namespace allfold::cuda
