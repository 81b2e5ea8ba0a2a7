#include "core/floats.hpp"
#include "cuda/bodies.hpp"
#include "cuda/launch.hpp"
#include "kernels/binned_sum.hpp"

namespace allfold::cuda {
namespace {

template <class Body>
__global__ void __launch_bounds__(threads_per_block)
    run_strips(Body body, const __grid_constant__ memory::DeviceJob job) {
  const Strip strip = job.strips[blockIdx.y];
  body(strip, {std::uint64_t{blockIdx.x} * threads_per_block + threadIdx.x,
               std::uint64_t{gridDim.x} * threads_per_block});
}

template <class T>
__global__ void __launch_bounds__(threads_per_block)
    add_strips(const __grid_constant__ memory::DeviceJob job) {
  namespace binned = kernels::binned;
  const Thread thread{std::uint64_t{blockIdx.x} * threads_per_block + threadIdx.x,
                      std::uint64_t{gridDim.x} * threads_per_block};
  for_each_place(1, job.strips[0].length, thread,
                 [&](std::uint64_t /*block*/, std::uint64_t index) {
                   const auto operand = [&](unsigned strip) {
                     return get<T>(job.strips[strip].left.first + index * sizeof(T));
                   };
                   std::byte* out = job.strips[0].out.first + index * sizeof(T);
                   if constexpr (std::floating_point<T>) {
                     if (job.strip_count > 2) {
                       auto total = binned::encode(operand(0));
                       for (unsigned strip = 1; strip < job.strip_count; ++strip)
                         total = binned::add(total, binned::encode(operand(strip)));
                       return put(binned::decode<T>(total), out);
                     }
                   }
                   put(binned::add_pair(operand(0), operand(1)), out);
                 });
}

}  // namespace

cudaError_t launch(const memory::DeviceJob& job, cudaStream_t stream) {
  if (job.work == memory::DeviceJob::Work::add_reproducibly) {
    return with_float(job.element.value, [&]<class T>(T /*zero*/) {
      const cudaLaunchConfig_t grid{blocks_per_strip<Combine<sum, T>>(job), threads_per_block, 0,
                                    stream};
      return cudaLaunchKernelEx(&grid, add_strips<T>, job);
    });
  }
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
