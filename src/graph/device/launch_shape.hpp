#pragma once

#include "core/function_ref.hpp"
#include "core/sizes.hpp"
#include "graph/device/jobs.hpp"

namespace allfold::graph {

/// Tests change these, so that small graphs take the paths of huge ones. No result depends on them.
struct DeviceLimits {
  unsigned blocks = Grid::max_blocks;
  /// Rows are done in tiles whose partials fit in this, but a tile has at least one slab.
  Bytes partials{64 << 20};
  std::uint64_t narrow_index = 0xffffffff;
};

DeviceLimits& device_limits();

/// For `items` that take 2^lane_bits threads each. It is never empty.
Grid grid_for(std::uint64_t items, unsigned lane_bits = 0);

/// The launches that make one matrix from one order. The width is not 0.
class GatherLaunches {
 public:
  GatherLaunches(const Task& task, const OrderView& order, const std::uint64_t* row_starts);

  [[nodiscard]] Bytes partials_size() const { return partials_per_unit_.times(tile_); }
  void for_each(std::byte* partials, FunctionRef<void(const GatherJob&)> launch) const;

 private:
  GatherJob whole_;
  Bytes partials_per_unit_;
  std::uint64_t tile_;
};

/// The launch that makes the weights' gradient. For a width of 0, that is zeros.
GatherJob weight_launch(const Task& task, const OrderView& by_row);

}  // namespace allfold::graph
