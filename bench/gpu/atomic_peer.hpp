#pragma once

#include <cstdint>

namespace allfold::gpu_bench {

/// The plain way to pass messages: a thread for each edge and feature, and an atomic add. It does
/// `out[to[e]] += weight[e] * (a[a_row[e]] * b[b_row[e]])`, which is also either gradient.
struct AtomicPass {
  const std::int64_t* to;
  const std::int64_t* a_row;
  const std::int64_t* b_row;
  const float* weight;
  const float* a;
  const float* b;
  float* out;
  std::uint64_t out_rows;
  std::uint64_t edges;
  std::uint64_t width;
};

/// Clears `out` and adds to it, on the default stream of GPU 0. Gives false if CUDA refuses.
bool enqueue(const AtomicPass& pass);

}  // namespace allfold::gpu_bench
