#pragma once

#include <cstdint>

namespace allfold::cuda {

inline constexpr unsigned warp_size = 32;
inline constexpr unsigned all_lanes = 0xffffffffU;

__device__ __forceinline__ unsigned this_lane() { return threadIdx.x % warp_size; }

/// This warp's number in the grid.
__device__ __forceinline__ std::uint64_t this_warp() {
  return (std::uint64_t{blockIdx.x} * blockDim.x + threadIdx.x) / warp_size;
}

/// Adds over the lanes whose numbers differ only from bit `lowest` up. All get their total.
template <unsigned lowest = 1, class T>
__device__ T sum_over_lanes(T value) {
#pragma unroll
  for (unsigned distance = warp_size / 2; distance >= lowest; distance /= 2)
    value += __shfl_xor_sync(all_lanes, value, distance);
  return value;
}

}  // namespace allfold::cuda
