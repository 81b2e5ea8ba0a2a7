#pragma once

#include <limits>

#include "allfold/element.hpp"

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

/// Where a minimum starts, and a maximum with the other sign. A row without edges stays there.
template <class Real>
constexpr Real first_minimum(Scalar type, bool has_edges) {
  return has_edges ? std::numeric_limits<Real>::infinity()
                   : static_cast<Real>(largest_finite(type));
}

}  // namespace allfold::graph
