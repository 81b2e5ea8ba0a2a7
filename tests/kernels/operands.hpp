#pragma once

#include <span>
#include <vector>

#include "core/op.hpp"
#include "support/random_layout.hpp"

namespace allfold::testing {

/// Every scalar and every pair.
std::vector<Element> all_elements();

std::vector<BuiltinOp> ops_for(Element element);

/// Fills an array, padding too, with random bits, ties, zeros, infinities, NaNs and extremes.
void fill_operands(Random& random, Element element, std::span<std::byte> array);

/// Gives all NaNs the same bits, as sum and prod promise no payload.
void unify_nans(BuiltinOp op, Element element, std::span<std::byte> array);

/// Whether byte `position` of an array belongs to a member.
bool is_member_byte(Element element, std::size_t position);

}  // namespace allfold::testing
