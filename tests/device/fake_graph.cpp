#include "fake_graph.hpp"

#include <algorithm>
#include <numeric>

#include "cuda/graph_bodies.hpp"

namespace allfold::testing {
namespace {

using graph::Grid;

/// Lane 0 does the work of all, and adds as the shuffles do.
struct SerialWarp {
  bool is_first_lane;

  template <class Part>
  [[nodiscard]] auto sum(Part part) const {
    std::array<decltype(part(0)), Grid::warp_size> totals{};
    for (unsigned lane = 0; is_first_lane && lane < Grid::warp_size; ++lane)
      totals[lane] = part(lane);
    for (unsigned distance = Grid::warp_size / 2; is_first_lane && distance > 0; distance /= 2) {
      for (unsigned lane = 0; lane < distance; ++lane) totals[lane] += totals[lane + distance];
    }
    return totals[0];
  }
};

/// Backwards, so that a thread that needs an earlier one, or writes past its part, shows.
template <class Work>
void for_each_thread(Grid grid, Work work) {
  if (grid.blocks == 0 || grid.blocks > 0x7fffffff || grid.slabs == 0 || grid.slabs > 0xffff)
    throw Error{ErrorCode::device, "the fake device was given a grid outside CUDA's limits"};
  const std::uint64_t threads = std::uint64_t{grid.blocks} * Grid::block_size;
  for (std::uint64_t slab = grid.slabs; slab-- > 0;) {
    for (std::uint64_t thread = threads; thread-- > 0;) work(cuda::Thread{thread, threads}, slab);
  }
}

void run_step(const graph::IndexJob& job) {
  for_each_thread(job.grid,
                  [&](cuda::Thread thread, std::uint64_t) { cuda::index_edges(job, thread); });
}

void run_step(const graph::SortJob& job) {
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - job.bits);
  std::vector<std::uint64_t> order(job.size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::uint64_t at) { return std::pair{job.keys[at] & mask, at}; });
  for (std::uint64_t at = 0; at < job.size; ++at) {
    job.sorted_keys[at] = job.keys[order[at]];
    job.sorted_places[at] = job.places[order[at]];
  }
}

void run_step(const graph::GatherJob& job) {
  cuda::with_gather_body(job, [&](auto body) {
    for_each_thread(job.grid, [&](cuda::Thread thread, std::uint64_t slab) {
      body(job, thread, slab, SerialWarp{thread.index % Grid::warp_size == 0});
    });
  });
}

}  // namespace

std::vector<const void*> arrays_of(const graph::DeviceJob& job) {
  if (const auto* sort = std::get_if<graph::SortJob>(&job.step))
    return {sort->keys, sort->places, sort->sorted_keys, sort->sorted_places};
  if (const auto* index = std::get_if<graph::IndexJob>(&job.step)) {
    return {index->by_row.data,     index->given.row.data, index->given.column.data,
            index->given.type.data, index->fault,          index->order.edges.data,
            index->order.starts,    index->keys,           index->places};
  }
  const auto& gather = std::get<graph::GatherJob>(job.step);
  const graph::Task& task = gather.task;
  std::vector<const void*> arrays{gather.order.edges.data,
                                  gather.order.starts,
                                  gather.row_starts,
                                  gather.partials,
                                  task.weight,
                                  task.relation,
                                  task.input,
                                  task.weight_gradient,
                                  task.relation_gradient,
                                  task.input_gradient};
  for (unsigned slot = 0; slot < graph::slots; ++slot) {
    arrays.push_back(task.out[slot]);
    arrays.push_back(task.out_gradient[slot]);
  }
  return arrays;
}

void run_graph_on_cpu(const graph::DeviceJob& job) {
  std::visit([](const auto& step) { run_step(step); }, job.step);
}

}  // namespace allfold::testing
