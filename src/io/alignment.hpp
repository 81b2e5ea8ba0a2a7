#pragma once

#include <vector>

#include "io/cells.hpp"

namespace allfold::io {

/// How an array in C order lies against a model that has the same cells in another arrangement.
class Alignment {
 public:
  /// Which of the array's axes one of the model's is.
  struct Axis {
    std::size_t source = 0;
    bool is_reversed = false;
  };

  /// Both are arranged alike.
  Alignment() = default;
  explicit Alignment(std::vector<Axis> axes);

  [[nodiscard]] bool is_identity() const { return axes_.empty(); }
  /// The array's `shape`, in the model's order of axes.
  [[nodiscard]] Shape aligned(const Shape& shape) const;
  /// Where the array, of `shape`, has the cells of the model's `box`.
  [[nodiscard]] Box source_of(const Box& box, const Shape& shape) const;
  /// Puts the cells of a box of the array, of `shape`, in the model's order. `spare` lends its
  /// memory.
  void rearrange(const Shape& shape, Cells& cells, Cells& spare) const;

 private:
  std::vector<Axis> axes_;
};

}  // namespace allfold::io
