#pragma once

#include "cuda/access.hpp"
#include "graph/device/jobs.hpp"

/// The steps that make a graph's plan, apart from the sort.
namespace allfold::cuda {

using graph::SortedEdge;

__device__ __forceinline__ SortedEdge edge_at(const graph::EdgeArray& edges, std::uint64_t place) {
  if (edges.is_wide) return reinterpret_cast<const SortedEdge*>(edges.data)[place];
  const auto edge = reinterpret_cast<const Wide<std::uint32_t, 4>*>(edges.data)[place];
  return {edge.values[0], edge.values[1], edge.values[2], edge.values[3]};
}

__device__ __forceinline__ void put_edge(const SortedEdge& edge, const graph::EdgeArray& edges,
                                         std::uint64_t place) {
  using Narrow = std::uint32_t;
  if (edges.is_wide) {
    reinterpret_cast<SortedEdge*>(edges.data)[place] = edge;
  } else {
    reinterpret_cast<Wide<Narrow, 4>*>(edges.data)[place] = {
        {static_cast<Narrow>(edge.key), static_cast<Narrow>(edge.first),
         static_cast<Narrow>(edge.second), static_cast<Narrow>(edge.position)}};
  }
}

/// A negative index becomes one of 2^63 or more.
__device__ __forceinline__ std::uint64_t index_at(const graph::Indices& array,
                                                  std::uint64_t position) {
  return static_cast<std::uint64_t>(array.type == Scalar::int32
                                        ? static_cast<const std::int32_t*>(array.data)[position]
                                        : static_cast<const std::int64_t*>(array.data)[position]);
}

__device__ __forceinline__ SortedEdge given_edge(const graph::Edges& given,
                                                 std::uint64_t position) {
  return {index_at(given.row, position), index_at(given.column, position),
          given.type.size != 0 ? index_at(given.type, position) : 0, position};
}

__device__ __forceinline__ bool is_inside(const SortedEdge& edge, const graph::IndexJob& job) {
  const graph::Shape& shape = job.shape;
  return ((edge.key | edge.first | edge.second) >> 63) == 0 && edge.key < shape.rows &&
         edge.first < shape.columns && (edge.second < shape.relations || job.given.type.size == 0);
}

__device__ __forceinline__ SortedEdge keyed_by(graph::SortKey by, const SortedEdge& by_row) {
  if (by == graph::SortKey::row) return by_row;
  if (by == graph::SortKey::column)
    return {by_row.first, by_row.key, by_row.second, by_row.position};
  return {by_row.second, by_row.key, by_row.first, by_row.position};
}

__device__ __forceinline__ void report_fault(std::uint64_t* fault, std::uint64_t position) {
  atomicMin(reinterpret_cast<unsigned long long*>(fault), position);
}

/// Gives false at a fault.
__device__ __forceinline__ bool index_edge(const graph::IndexJob& job, std::uint64_t place) {
  using Work = graph::IndexJob::Work;
  if (job.work == Work::take_in) {
    SortedEdge edge = given_edge(job.given, job.places != nullptr ? job.places[place] : place);
    edge.position = place;
    put_edge(edge, job.by_row, place);
    return is_inside(edge, job);
  }
  if (job.work == Work::count_kept) return job.keys[place] == 0;
  if (job.work == Work::extract_mask) {
    job.keys[place] = job.is_kept[place] == 0 ? 1 : 0;
    job.places[place] = place;
    return true;
  }
  const SortedEdge edge =
      edge_at(job.by_row, job.work == Work::arrange ? job.places[place] : place);
  if (job.work == Work::compare) {
    const SortedEdge given = given_edge(job.given, edge.position);
    return given.key == edge.key && given.first == edge.first && given.second == edge.second;
  }
  if (job.work == Work::give_back) {
    job.keys[edge.position] = edge.key;
    job.keys[job.by_row.size + edge.position] = edge.first;
    job.keys[2 * job.by_row.size + edge.position] = edge.second;
  } else if (job.work == Work::extract_keys) {
    job.keys[place] = keyed_by(job.order.by, edge).key;
    job.places[place] = place;
  } else {
    put_edge(keyed_by(job.order.by, edge), job.order.edges, place);
  }
  return true;
}

__device__ __forceinline__ void index_edges(const graph::IndexJob& job, Thread thread) {
  for (std::uint64_t place = thread.index; place < job.by_row.size; place += thread.count) {
    if (!index_edge(job, place)) return report_fault(job.fault, place);
  }
  if (job.work != graph::IndexJob::Work::arrange) return;
  // A search for each key takes the same time however many keys have no edge.
  for (std::uint64_t key = thread.index; key <= job.order.keys; key += thread.count) {
    std::uint64_t low = 0;
    for (std::uint64_t high = job.by_row.size; low < high;) {
      const std::uint64_t middle = low + (high - low) / 2;
      if (job.keys[middle] < key) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    job.order.starts[key] = low;
  }
}

}  // namespace allfold::cuda
