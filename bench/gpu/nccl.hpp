#pragma once

#include <cstddef>

namespace allfold::gpu_bench {

int count_gpus();

/// NCCL among the ranks of the world, each on the GPU of its own number. It is loaded at run time,
/// so that the benchmark builds without it.
class Nccl {
 public:
  static bool is_installed();

  /// Collective.
  Nccl();
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;
  ~Nccl();

  /// Enqueues on the default stream.
  void sum_floats(const void* send, void* receive, std::size_t count) const;

 private:
  void* comm_ = nullptr;
};

}  // namespace allfold::gpu_bench
