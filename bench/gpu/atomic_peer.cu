#include "atomic_peer.hpp"

namespace allfold::gpu_bench {
namespace {

constexpr unsigned warp_size = 32;
constexpr unsigned edges_per_block = 8;

__global__ void add_atomically(const AtomicPass pass) {
  const std::uint64_t edge = std::uint64_t{blockIdx.x} * edges_per_block + threadIdx.y;
  if (edge >= pass.edges) return;
  const float* a = pass.a + pass.a_row[edge] * pass.width;
  const float* b = pass.b + pass.b_row[edge] * pass.width;
  float* out = pass.out + pass.to[edge] * pass.width;
  const float weight = pass.weight[edge];
  for (std::uint64_t at = threadIdx.x; at < pass.width; at += warp_size)
    atomicAdd(out + at, weight * (a[at] * b[at]));
}

}  // namespace

bool enqueue(const AtomicPass& pass) {
  if (cudaMemsetAsync(pass.out, 0, pass.out_rows * pass.width * sizeof(float)) != cudaSuccess)
    return false;
  const auto blocks = static_cast<unsigned>(pass.edges / edges_per_block + 1);
  add_atomically<<<blocks, dim3{warp_size, edges_per_block}>>>(pass);
  return cudaGetLastError() == cudaSuccess;
}

}  // namespace allfold::gpu_bench
