#include "graph/device/launch_shape.hpp"

#include <algorithm>

#include "core/divide.hpp"
#include "core/element.hpp"

namespace allfold::graph {
namespace {

unsigned lane_bits_for(std::uint64_t units) {
  return std::countr_zero(std::bit_ceil(std::min<std::uint64_t>(units, Grid::warp_size)));
}

/// Has a low bit set if the address of any matrix of features has.
std::uintptr_t feature_address_bits(const Task& task) {
  std::uintptr_t bits = 0;
  const auto add = [&](const std::byte* data) { bits |= reinterpret_cast<std::uintptr_t>(data); };
  add(task.relation);
  add(task.input);
  add(task.relation_gradient);
  add(task.input_gradient);
  std::ranges::for_each(task.out, add);
  std::ranges::for_each(task.out_gradient, add);
  return bits;
}

/// A job for all units of a row, with the widest access that every row's alignment allows.
GatherJob job_for_whole_rows(const Task& task, const OrderView& order,
                             const std::uint64_t* row_starts) {
  const std::size_t size = size_of({task.type}).value();
  const std::size_t lanes = task.type == Scalar::float64 ? 2 : 4;
  const bool rotates = task.mul == Mul::rotate;
  const std::size_t run = rotates ? lanes / 2 : lanes;
  const bool is_aligned = feature_address_bits(task) % (run * size) == 0 &&
                          (rotates ? task.rotation_width / 2 : task.width / task.heads) % run == 0;
  GatherJob job{.task = task, .order = order, .row_starts = row_starts};
  if (is_aligned) {
    job.access = rotates ? Access::halves : Access::whole;
    job.units = task.width / lanes;
  } else {
    job.access = rotates ? Access::complex : Access::single;
    job.units = rotates ? task.width / 2 : task.width;
  }
  job.head_units = job.units / task.heads;
  return job;
}

}  // namespace

DeviceLimits& device_limits() {
  static DeviceLimits limits;
  return limits;
}

Grid grid_for(std::uint64_t items, unsigned lane_bits) {
  return {static_cast<unsigned>(std::clamp<std::uint64_t>(
      divide_up(items, Grid::block_size >> lane_bits), 1, device_limits().blocks))};
}

GatherLaunches::GatherLaunches(const Task& task, const OrderView& order,
                               const std::uint64_t* row_starts)
    : whole_{job_for_whole_rows(task, order, row_starts)} {
  whole_.lane_bits = lane_bits_for(whole_.units);
  const std::uint64_t slab = std::uint64_t{1} << whole_.lane_bits;
  std::uint64_t slabs = Grid::max_slabs;
  if (order.edges.size > chunk_edges) {
    const bool is_fused = order.by == SortKey::row && task.aggregate == Aggregate::pna;
    partials_per_unit_ = Bytes{partial_size * (is_fused ? slots : 1)}.times(
        divide_up(order.edges.size, chunk_edges));
    slabs = std::clamp<std::uint64_t>(
        (device_limits().partials / partials_per_unit_.times(slab)).value(), 1, slabs);
  }
  tile_ = std::min(slabs * slab, whole_.units);
}

void GatherLaunches::for_each(std::byte* partials,
                              FunctionRef<void(const GatherJob&)> launch) const {
  using Phase = GatherJob::Phase;
  GatherJob job = whole_;
  job.partials = partials;
  for (; job.first_unit < whole_.units; job.first_unit += job.units) {
    job.units = std::min(tile_, whole_.units - job.first_unit);
    for (const Phase phase : {Phase::chunks, Phase::groups, Phase::keys}) {
      job.phase = phase;
      if (job.items() == 0 || (phase != Phase::keys && partials_per_unit_.is_zero())) continue;
      job.grid = grid_for(job.items(), job.lane_bits);
      job.grid.slabs = narrow<unsigned>(divide_up(job.units, std::uint64_t{1} << job.lane_bits));
      launch(job);
    }
  }
}

GatherJob weight_launch(const Task& task, const OrderView& by_row) {
  GatherJob job = job_for_whole_rows(task, by_row, by_row.starts);
  job.phase = GatherJob::Phase::weights;
  job.lane_bits = lane_bits_for(job.head_units);
  job.grid = grid_for(job.items(), job.lane_bits);
  return job;
}

}  // namespace allfold::graph
