#pragma once

#include <span>

#include "core/function_ref.hpp"
#include "io/array.hpp"

namespace allfold::io {

/// The orders that a set of files is stored in.
struct Orders {
  bool c = false;
  bool fortran = false;
};

/// Cuts an array into boxes of bounded size that have long unbroken runs in each of the orders.
class Tiling {
 public:
  /// With a `chunk`, each box is made of whole chunks, and has one even if that is too large.
  Tiling(Shape shape, Orders orders, Count most_cells, const Shape& chunk = {});
  /// Into boxes of the shape `tile`, which follow each other in `order`.
  Tiling(Shape shape, Shape tile, Order order);

  /// The shape of a box that no edge cuts short.
  [[nodiscard]] const Shape& tile() const { return tile_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Box operator[](std::size_t number) const;

 private:
  void count_tiles();
  [[nodiscard]] std::size_t tiles_along(std::size_t axis) const;

  Shape shape_;
  Shape tile_;
  std::vector<std::size_t> axes_;  ///< The one along which tiles follow each other comes first.
  std::size_t size_ = 0;
};

/// Calls `visit(in_array, in_box, length)` for each stretch of bytes that is unbroken both in the
/// array and in a compact copy of the box in the array's order.
void for_each_run(const ArrayInfo& array, const Box& box,
                  FunctionRef<void(Bytes, Bytes, Bytes)> visit);

/// Copies the cells of `array` from its order into the other one.
void switch_order(const ArrayInfo& array, std::span<const std::byte> from, std::span<std::byte> to);

}  // namespace allfold::io
