#pragma once

#include <optional>

#include "graph/device/jobs.hpp"
#include "memory/device/stream_memory.hpp"

namespace allfold::graph {

Bytes edge_array_size(const EdgeArray& edges);

/// Runs a job that extracts keys below `keys`, and points it at the sorted pairs, in the memory
/// given back.
memory::StreamAllocation extract_and_sort(IndexJob& job, std::uint64_t keys, memory::Stream stream);

/// The edges sorted by one index, in device memory. Making one only enqueues work.
class DeviceOrder {
 public:
  /// `by_row` holds row, column and type in that sequence. Edges of one key keep its order.
  DeviceOrder(const EdgeArray& by_row, SortKey by, std::uint64_t keys, memory::Stream stream);

  /// Makes the stream wait until the order is complete.
  [[nodiscard]] const OrderView& view_for(memory::Stream stream) const {
    built_->precede(stream);
    return view_;
  }

 private:
  memory::StreamAllocation edges_;
  memory::StreamAllocation starts_;
  OrderView view_;
  std::optional<memory::Milestone> built_;
};

}  // namespace allfold::graph
