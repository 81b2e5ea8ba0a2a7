#pragma once

#include <cstddef>
#include <cstdint>

namespace allfold::ptx {

/// Totals since the process started, or since a test last cleared them.
struct Counts {
  std::uint64_t instructions = 0;  ///< Each is one step of a warp.
  std::uint64_t requests = 0;      ///< Instructions that reach global memory.
  std::uint64_t sectors = 0;       ///< The stretches of 32 bytes that each of those touches.
  std::uint64_t launches = 0;
  std::uint64_t synchronisations = 0;  ///< Calls in which the host waits for the GPU.
  std::uint64_t allocations = 0;       ///< Those that do not come from a pool.
  std::uint64_t bus_bytes = 0;         ///< Between host memory and the GPU, either way.
};

/// What a test can ask of the stand-in runtime, and learn from it.
struct Controls {
  bool refuses_ipc = false;
  bool refuses_pinning = false;
  bool fails_launches = false;
  bool has_no_device_memory = false;
  bool has_no_pinned_memory = false;
  /// Work then runs only when the host waits for it. Otherwise it may also run at once.
  bool delays_all_work = false;
  /// Blocks then run one by one, so that none spends instructions in waiting for another.
  bool runs_blocks_in_order = false;
  /// Whether a fault becomes CUDA's error. Otherwise it ends the process.
  bool expects_faults = false;

  Counts counts;
  std::size_t device_bytes = 0;
  std::size_t pinned_bytes = 0;
};

}  // namespace allfold::ptx
