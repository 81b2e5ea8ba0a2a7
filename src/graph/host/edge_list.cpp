#include "graph/host/edge_list.hpp"

#include <algorithm>
#include <atomic>

#include "core/divide.hpp"
#include "core/threads.hpp"
#include "graph/engine.hpp"

namespace allfold::graph {
namespace {

constexpr std::size_t batch_length = 512;
constexpr std::size_t edges_per_task = 32 * batch_length;

/// Some edges, as 64-bit indices.
class EdgeBatch {
 public:
  EdgeBatch(const Edges& edges, std::size_t begin, std::size_t end)
      : first{begin},
        size{std::min(batch_length, end - begin)},
        row{widen(edges.row, storage_[0])},
        column{widen(edges.column, storage_[1])},
        type{widen(edges.type, storage_[2])} {}

  const std::size_t first;
  const std::size_t size;
  const std::int64_t* const row;
  const std::int64_t* const column;
  const std::int64_t* const type;

 private:
  const std::int64_t* widen(const Indices& indices, std::int64_t* room) const {
    if (indices.type == Scalar::int64)
      return static_cast<const std::int64_t*>(indices.data) + first;
    std::copy_n(static_cast<const std::int32_t*>(indices.data) + first, size, room);
    return room;
  }

  std::int64_t storage_[3][batch_length];
};

/// Whether every batch passes. It stops soon after one has not.
template <class Test>
bool all_batches(const Edges& edges, int threads, const Test& passes) {
  std::atomic<bool> all_pass = true;
  const std::size_t size = edges.row.size;
  share_out(divide_up(size, edges_per_task), threads, [&](std::size_t task, int /*thread*/) {
    const std::size_t end = std::min(size, (task + 1) * edges_per_task);
    for (std::size_t first = task * edges_per_task; first < end && all_pass;
         first += batch_length) {
      if (!passes(EdgeBatch{edges, first, end})) all_pass = false;
    }
  });
  return all_pass;
}

[[noreturn]] void report_first_bad_edge(const Edges& edges, const Shape& shape) {
  for (std::size_t first = 0; first < edges.row.size; first += batch_length) {
    const EdgeBatch batch{edges, first, edges.row.size};
    for (std::size_t i = 0; i < batch.size; ++i) {
      check_edge(first + i, batch.row[i], batch.column[i], batch.type[i], shape);
    }
  }
  fail(ErrorCode::invalid_argument, "the edges changed while they were read");
}

/// A counting sort. A node costs about as much as two edges.
template <class Node, class Link>
Order sort_edges(std::size_t edges, std::size_t nodes, std::size_t block_cost, const Node& node_of,
                 const Link& link_of) {
  Order order{Array<std::uint64_t>{Count{nodes} + Count{2}},
              Array<std::uint64_t>{Count{edges} + Count{Order::lookahead}},
              Array<std::uint64_t>{Count{edges}},
              {0}};
  // Shifted by one, these are cursors, and each ends up as the start of the next node.
  std::uint64_t* const cursors = order.starts.data() + 1;
  std::fill_n(order.starts.data(), nodes + 2, 0);
  for (std::size_t edge = 0; edge < edges; ++edge) ++cursors[node_of(edge) + 1];
  std::size_t cost = 0;
  for (std::size_t node = 0; node < nodes; ++node) {
    cost += cursors[node + 1] + 2;
    cursors[node + 1] += cursors[node];
    if (cost >= block_cost || node + 1 == nodes) {
      order.blocks.push_back(node + 1);
      cost = 0;
    }
  }
  for (std::size_t edge = 0; edge < edges; ++edge) {
    const std::uint64_t place = cursors[node_of(edge)]++;
    order.links[place] = link_of(edge);
    order.positions[place] = edge;
  }
  std::fill_n(order.links.data() + edges, Order::lookahead, 0);
  return order;
}

constexpr std::size_t least_block_cost = 2048;

}  // namespace

EdgeList::EdgeList(const Edges& edges, const Shape& shape, int threads)
    : shape_{shape},
      format_{link_format(shape)},
      size_{edges.row.size},
      rows_{Count{size_}},
      links_{Count{size_}} {
  // Each index is read once, so what is kept is what was checked, whatever other threads do.
  const bool is_valid = all_batches(edges, threads, [&, format = format_](const EdgeBatch& batch) {
    const Shape limits = shape;
    bool fits = true;
    for (std::size_t i = 0; i < batch.size; ++i) {
      const auto row = static_cast<std::uint64_t>(__atomic_load_n(batch.row + i, __ATOMIC_RELAXED));
      const auto column =
          static_cast<std::uint64_t>(__atomic_load_n(batch.column + i, __ATOMIC_RELAXED));
      const auto type =
          static_cast<std::uint64_t>(__atomic_load_n(batch.type + i, __ATOMIC_RELAXED));
      fits &= row < limits.rows && column < limits.columns && type < limits.relations;
      rows_[batch.first + i] = row;
      links_[batch.first + i] = format.link(column, type);
    }
    return fits;
  });
  if (!is_valid) report_first_bad_edge(edges, shape);
}

bool EdgeList::matches(const Edges& edges, int threads) const {
  return all_batches(edges, threads, [&](const EdgeBatch& batch) {
    std::uint64_t difference = 0;
    for (std::size_t i = 0; i < batch.size; ++i) {
      const std::size_t edge = batch.first + i;
      difference |= (row(edge) ^ batch.row[i]) | (column(edge) ^ batch.column[i]) |
                    (relation(edge) ^ batch.type[i]);
    }
    return difference == 0;
  });
}

std::size_t EdgeList::memory() const {
  const Count words = Count{size_}.times(6) + Count{shape_.rows} + Count{shape_.columns};
  return (words * Bytes{sizeof(std::uint64_t)}).value();
}

const Order& EdgeList::by_row() const {
  std::call_once(has_rows_, [&] {
    by_row_ = sort_edges(
        size_, shape_.rows, least_block_cost, [&](std::size_t edge) { return row(edge); },
        [&](std::size_t edge) { return links_[edge]; });
  });
  return by_row_;
}

const Order& EdgeList::by_column() const {
  // Each block has a partial sum for every relation, which must cost little beside its edges.
  const std::size_t block_cost =
      std::max(least_block_cost, 32 * std::min(shape_.relations, size_ + shape_.columns));
  std::call_once(has_columns_, [&] {
    by_column_ = sort_edges(
        size_, shape_.columns, block_cost, [&](std::size_t edge) { return column(edge); },
        [&](std::size_t edge) { return format_.link(row(edge), relation(edge)); });
  });
  return by_column_;
}

}  // namespace allfold::graph
