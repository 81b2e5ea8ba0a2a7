#include "graph/device/device_order.hpp"

#include <algorithm>

#include "graph/device/launch_shape.hpp"

namespace allfold::graph {

Bytes edge_array_size(const EdgeArray& edges) {
  return Bytes{sizeof(SortedEdge) / (edges.is_wide ? 1 : 2)}.times(edges.size);
}

memory::StreamAllocation extract_and_sort(IndexJob& job, std::uint64_t keys,
                                          memory::Stream stream) {
  const std::uint64_t size = job.by_row.size;
  auto scratch = memory::allocate_scratch(stream, Bytes{4 * sizeof(std::uint64_t)}.times(size));
  const auto array = [&](std::uint64_t number) {
    return reinterpret_cast<std::uint64_t*>(scratch.get()) + number * size;
  };
  job.grid = grid_for(size);
  job.keys = array(0);
  job.places = array(1);
  if (size != 0) memory::device()->launch(stream, DeviceJob{job});
  if (size > 1 && keys > 1) {
    SortJob sort{
        size, static_cast<int>(std::bit_width(keys - 1)), job.keys, job.places, array(2), array(3)};
    const std::size_t room_size = memory::device()->scratch_size(stream, sort);
    const auto room = memory::allocate_scratch(stream, Bytes{room_size});
    sort.scratch = {room.get(), room_size};
    memory::device()->launch(stream, DeviceJob{sort});
    job.keys = sort.sorted_keys;
    job.places = sort.sorted_places;
  }
  return scratch;
}

DeviceOrder::DeviceOrder(const EdgeArray& by_row, SortKey by, std::uint64_t keys,
                         memory::Stream stream)
    : edges_{memory::allocate_kept(stream, edge_array_size(by_row))},
      starts_{
          memory::allocate_kept(stream, (Count{keys} + Count{1}) * Bytes{sizeof(std::uint64_t)})},
      view_{by,
            {edges_.get(), by_row.size, by_row.is_wide},
            keys,
            reinterpret_cast<std::uint64_t*>(starts_.get())} {
  const memory::KeptMemoryUse use{stream};
  IndexJob job{.work = IndexJob::Work::extract_keys, .by_row = by_row, .order = view_};
  const auto sorted = extract_and_sort(job, keys, stream);
  job.work = IndexJob::Work::arrange;
  job.grid = grid_for(std::max(by_row.size, keys + 1));
  memory::device()->launch(stream, DeviceJob{job});
  built_.emplace(stream);
}

}  // namespace allfold::graph
