#pragma once

// Message passing on a relational graph. For each edge e,
//
//   out[row[e]] = out[row[e]] SUM (weight[e] * (relation[type[e]] MUL input[column[e]]))
//
// None of this needs MPI. The arrays of a plan and of its calls lie all in host memory or all on
// one GPU. A call on a GPU only enqueues its work.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>

#include "allfold/element.hpp"
#include "allfold/error.hpp"
#include "allfold/export.hpp"

struct CUstream_st;  // NOLINT(readability-identifier-naming): cudaStream_t points to one.

namespace allfold::graph {

/// A row without edges gives 0, but the largest finite value for min and the lowest for max.
enum class Sum : std::uint8_t { add, min, max, mean };

/// The messages of DistMult, TransE and RotatE.
enum class Mul : std::uint8_t { mul, add, rotate };

/// An array of int32 or int64.
struct Indices {
  const void* data = nullptr;
  std::size_t size = 0;
  Scalar type = Scalar::int64;
};

template <class T, std::size_t N>
Indices indices(std::span<T, N> values) {
  return {values.data(), values.size(), element_of<std::remove_const_t<T>>.value};
}

/// In any order. A repeated edge counts each time.
struct Edges {
  Indices row;     ///< Of the output.
  Indices column;  ///< A row of `input`.
  Indices type;    ///< A row of `relation`. It may be empty if the shape has no relations.
};

struct Shape {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t relations = 0;

  friend bool operator==(const Shape&, const Shape&) = default;
};

struct Options {
  int threads = 1;                ///< The result does not depend on it.
  CUstream_st* stream = nullptr;  ///< Null is the default stream.
};

/// A dense matrix of float16, bfloat16, float32 or float64, row after row. `{}` is no matrix.
template <class Void>
struct MatrixOf {
  Void* data = nullptr;
  std::size_t rows = 0;
  std::size_t width = 0;
  Scalar type = Scalar::none;

  template <class To>
    requires(std::is_same_v<Void, void> && std::is_same_v<To, const void>)
  operator MatrixOf<To>() const {
    return {data, rows, width, type};
  }
};

using Matrix = MatrixOf<void>;
using ConstMatrix = MatrixOf<const void>;

namespace detail {
/// Throws `invalid_count` unless `length` is `rows` times `width`.
ALLFOLD_API void require_area(std::size_t length, std::size_t rows, std::size_t width);
}  // namespace detail

template <class T, std::size_t N>
auto matrix(std::span<T, N> values, std::size_t rows, std::size_t width) {
  detail::require_area(values.size(), rows, width);
  return std::conditional_t<std::is_const_v<T>, ConstMatrix, Matrix>{
      values.data(), rows, width, element_of<std::remove_const_t<T>>.value};
}

/// Where libraries differ. The defaults are ULTRA's, and PyTorch Geometric has all three set.
struct Conventions {
  bool empty_is_zero = false;     ///< For the minimum and the maximum of a row without edges.
  bool shares_ties = false;       ///< Tied extremes divide their gradient equally.
  bool squares_messages = false;  ///< `Pna::squares` is the sum of (weight * message)^2.
};

/// What travels along the edges.
struct Messages {
  /// A row for each edge, with a weight for each head. The heads are equal parts of a row of
  /// `input`. Without it, every weight is 1.
  ConstMatrix weight;
  ConstMatrix relation;  ///< Without it, an edge carries `input` alone, and `mul` must be `mul`.
  ConstMatrix input;
  Mul mul = Mul::mul;
  /// For `rotate`, a row is a series of vectors of this even length, each with its real parts
  /// first and its imaginary parts last. 0 means a whole head.
  std::size_t rotation_width = 0;
  Conventions conventions;
};

/// Those that are given are overwritten, and the others are not computed.
struct Gradients {
  Matrix weight;
  Matrix relation;
  Matrix input;
};

/// The aggregates of principal neighbourhood aggregation.
template <class Each>
struct Pna {
  Each sum;
  /// The sum of weight * (relation^2 MUL input^2). For `rotate`, of weight * message^2.
  Each squares;
  Each max;
  Each min;
};

class Engine;

/// A graph whose indices have been checked, in its own copy. Copies of a plan share that, and
/// threads may use one at the same time.
class ALLFOLD_API Plan {
 public:
  /// Throws `invalid_argument` for the first edge with an index outside `shape`.
  Plan(const Edges& edges, const Shape& shape, const Options& options = {});

  /// Whether these are the plan's edges, in the same order and on the same device. It compares them
  /// all, which is several times as fast as making a plan.
  [[nodiscard]] bool matches(const Edges& edges, const Options& options = {}) const;

  /// The plan of the edges that are kept, in their order. The flags lie where the edges lay. In
  /// host memory, nothing is sorted again.
  [[nodiscard]] Plan subgraph(std::span<const bool> is_kept, const Options& options = {}) const;

  /// Writes the rows of all edges, then their columns, then their types, to where the edges lay.
  void copy_edges(std::span<std::int64_t> out, const Options& options = {}) const;

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::size_t edges() const;
  /// The most memory that the plan holds, in bytes.
  [[nodiscard]] std::size_t memory() const;

 private:
  friend class Engine;

  Shape shape_;
  std::shared_ptr<const Engine> engine_;
};

/// 16-bit floats accumulate in float32. A NaN message makes its minimum or maximum NaN.
ALLFOLD_API void rspmm(const Plan& plan, const Messages& messages, Sum sum, const Matrix& out,
                       const Options& options = {});

/// Only min and max need `out`. There, the gradient goes to the edges whose messages round to it.
ALLFOLD_API void rspmm_backward(const Plan& plan, const Messages& messages, Sum sum,
                                const ConstMatrix& out, const ConstMatrix& out_gradient,
                                const Gradients& gradients, const Options& options = {});

/// All four aggregates in one pass over the edges.
ALLFOLD_API void pna(const Plan& plan, const Messages& messages, const Pna<Matrix>& out,
                     const Options& options = {});

/// Of `out`, it needs only `max` and `min`.
ALLFOLD_API void pna_backward(const Plan& plan, const Messages& messages,
                              const Pna<ConstMatrix>& out, const Pna<ConstMatrix>& out_gradient,
                              const Gradients& gradients, const Options& options = {});

}  // namespace allfold::graph
