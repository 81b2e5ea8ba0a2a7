#pragma once

#include <memory>

#include "core/op.hpp"
#include "memory/payload.hpp"

namespace allfold::memory {

/// Whether `fill` stays finite as a float32 or float64, if it is so now.
bool is_within_range(double fill, Scalar scalar);

/// Whether this is a sum, min or max of float32 or float64, and `fill` is within the type's range.
bool takes_fill(Op op, Element element, double fill);

/// For such a reduction, in which an element that is `fill` on any rank is `fill` in the result.
std::unique_ptr<Payload> make_fill_payload(Op op, Element element, double fill);

}  // namespace allfold::memory
