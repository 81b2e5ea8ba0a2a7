#pragma once

#include <memory>

#include "core/op.hpp"
#include "memory/payload.hpp"

namespace allfold::memory {

/// Whether `fill` stays finite as a float32 or float64, if it is so now.
bool is_within_range(double fill, Scalar scalar);

/// For a sum, min or max of float32 or float64 in which an element that is `fill` on any rank is
/// `fill` in the result. Null for any other op or element, and for a fill beyond the type's range.
std::unique_ptr<Payload> make_fill_payload(Op op, Element element, double fill);

}  // namespace allfold::memory
