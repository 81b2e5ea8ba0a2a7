#pragma once

#include <mutex>
#include <vector>

#include "graph/host/array.hpp"
#include "graph/task.hpp"

namespace allfold::graph {

/// The edges of each node together, in the caller's order within a node.
struct Order {
  /// Kernels prefetch this many links ahead, so as many valid ones follow the last.
  static constexpr std::size_t lookahead = 8;

  Array<std::uint64_t> starts;     ///< Of each node's edges, and then the end.
  Array<std::uint64_t> links;      ///< The node at the other end, and the relation.
  Array<std::uint64_t> positions;  ///< In the caller's order.
  /// Nodes that bound blocks of about equal work. They depend on the graph alone, so that sums
  /// over blocks do not depend on the thread count.
  std::vector<std::uint64_t> blocks;
};

/// A checked copy of a graph. Each order is made when it is first needed.
class EdgeList {
 public:
  EdgeList(const Edges& edges, const Shape& shape, int threads);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::uint64_t row(std::size_t edge) const { return rows_[edge]; }
  [[nodiscard]] std::uint64_t column(std::size_t edge) const { return format_.node(links_[edge]); }
  [[nodiscard]] std::uint64_t relation(std::size_t edge) const {
    return format_.relation(links_[edge]);
  }

  [[nodiscard]] bool matches(const Edges& edges, int threads) const;
  [[nodiscard]] std::size_t memory() const;

  [[nodiscard]] const Order& by_row() const;
  [[nodiscard]] const Order& by_column() const;

 private:
  Shape shape_;
  LinkFormat format_;
  std::size_t size_;
  Array<std::uint64_t> rows_;
  Array<std::uint64_t> links_;
  mutable std::once_flag has_rows_, has_columns_;
  mutable Order by_row_, by_column_;
};

}  // namespace allfold::graph
