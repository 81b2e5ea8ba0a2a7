#pragma once

#include <mutex>

#include "graph/host/order.hpp"
#include "graph/task.hpp"

namespace allfold::graph {

/// A checked copy of a graph, and its orders.
class EdgeList {
 public:
  /// Tests set `is_wide`, so that small graphs take the words of huge ones.
  EdgeList(const Edges& edges, const Shape& shape, int threads, bool is_wide = false);
  /// The edges of `parent` whose byte in `is_kept` is not 0. It filters the parent's orders.
  EdgeList(const EdgeList& parent, const std::uint8_t* is_kept, int threads);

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
  template <class Visit>
  auto with_word(const Visit& visit) const {
    return is_wide_ ? visit(std::uint64_t{}) : visit(std::uint32_t{});
  }
  [[nodiscard]] std::size_t column_block_cost() const;

  Shape shape_;
  LinkFormat format_;
  std::size_t size_ = 0;
  bool is_wide_;
  Words rows_;
  Words links_;
  mutable std::once_flag has_rows_, has_columns_;
  mutable Order by_row_, by_column_;
};

}  // namespace allfold::graph
