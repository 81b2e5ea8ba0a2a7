#pragma once

#include <vector>

#include "allfold/graph.hpp"

namespace allfold::graph {

/// Three rows from two columns, at width 2. Row 1 has no edge, and one edge comes twice.
struct SmallGraph {
  std::vector<std::int64_t> rows{2, 0, 2, 2};
  std::vector<std::int32_t> columns{0, 1, 1, 0};
  std::vector<std::int64_t> types{0, 1, 1, 0};
  std::vector<double> weight{1, 2, 0.5, 1};
  std::vector<double> relation{1, 2, 3, -4};
  std::vector<double> input{5, 6, -2, 1};
  std::vector<double> out = std::vector<double>(6, 99);

  [[nodiscard]] Edges edges() const {
    return {indices(std::span{rows}), indices(std::span{columns}), indices(std::span{types})};
  }
  [[nodiscard]] Plan plan() const { return {edges(), {3, 2, 2}}; }
  [[nodiscard]] Messages messages(Mul mul = Mul::mul) const {
    return {matrix(std::span{weight}, 4, 1), matrix(std::span{relation}, 2, 2),
            matrix(std::span{input}, 2, 2), mul};
  }
  Matrix output() { return matrix(std::span{out}, 3, 2); }
};

}  // namespace allfold::graph
