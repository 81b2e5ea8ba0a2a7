#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/element.hpp"

namespace allfold::io {

using Shape = std::vector<std::size_t>;

inline constexpr std::size_t most_axes = 64;  // As in NumPy.

/// Which axis varies fastest: the last in C, the first in Fortran.
enum class Order : bool { c, fortran };

struct ArrayInfo {
  Scalar type = Scalar::none;
  Shape shape;
  Order order = Order::c;

  friend bool operator==(const ArrayInfo&, const ArrayInfo&) = default;
};

/// A rectangular part of an array.
struct Box {
  Shape start;
  Shape shape;
};

constexpr Bytes cell_size(Scalar type) { return size_of(Element{type}); }

Count cell_count(const Shape& shape);

/// Throws `io` if no file could hold the array.
Bytes data_size(const ArrayInfo& array);

/// As Python prints a tuple: "()", "(3,)" or "(3, 4)".
std::string to_string(const Shape& shape);

}  // namespace allfold::io
