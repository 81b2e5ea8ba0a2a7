#pragma once

#include <limits>

#include "graph/task.hpp"

namespace allfold::graph {

/// The type in which elements of type `T` are computed.
template <class T>
using RealOf = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
constexpr T round_to(RealOf<T> value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    return T::from_float(value);
  }
}

constexpr double largest_finite(Scalar type) {
  if (type == Scalar::float16) return static_cast<float>(Float16{0x7bff});
  if (type == Scalar::bfloat16) return static_cast<float>(BFloat16{0x7f7f});
  return type == Scalar::float32 ? std::numeric_limits<float>::max()
                                 : std::numeric_limits<double>::max();
}

/// Where a minimum starts, and a maximum at 0 less that. A row without edges stays there.
template <class Real>
constexpr Real first_minimum(const Task& task, bool has_edges) {
  if (!has_edges && task.conventions.empty_is_zero) return 0;
  return has_edges ? std::numeric_limits<Real>::infinity()
                   : static_cast<Real>(largest_finite(task.type));
}

}  // namespace allfold::graph
