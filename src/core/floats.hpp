#pragma once

#include "allfold/element.hpp"

namespace allfold {

/// Calls `visit` with a value of the type that `scalar` names, which is known to be float16,
/// bfloat16, float32 or float64.
template <class Visit>
constexpr auto with_float(Scalar scalar, const Visit& visit) {
  if (scalar == Scalar::float16) return visit(Float16{});
  if (scalar == Scalar::bfloat16) return visit(BFloat16{});
  if (scalar == Scalar::float32) return visit(float{});
  return visit(double{});
}

}  // namespace allfold
