#pragma once

#include <algorithm>
#include <string>

#include "core/scalar_table.hpp"
#include "core/sizes.hpp"

namespace allfold {

/// The payload of one element: 6 bytes for a short with an int.
constexpr Bytes size_of(Element element) {
  return Bytes{std::size_t{traits_of(element.value).size} + traits_of(element.index).size};
}

/// Where a pair's index starts. Members are aligned to their size, so that is the wider one's.
constexpr Offset index_offset(Element pair) {
  return Offset{std::max(traits_of(pair.value).size, traits_of(pair.index).size)};
}

/// The distance between neighbours in an array: 8 bytes for a short with an int.
constexpr Offset extent_of(Element element) {
  return Offset{index_offset(element).value() * (element.is_pair() ? 2 : 1)};
}

/// From the first byte to the last one. Trailing padding may lie past the end of an allocation.
constexpr Offset true_extent_of(Element element) {
  return Offset{index_offset(element).value() + traits_of(element.index).size};
}

constexpr bool has_padding(Element element) {
  return traits_of(element.value).size != traits_of(element.index).size && element.is_pair();
}

/// Whether kernels exist for the element: any scalar, or a pair of two ordered ones.
constexpr bool is_valid(Element element) {
  const auto is_ordered = [](Scalar scalar) {
    const Family family = traits_of(scalar).family;
    return family != Family::none && family != Family::complex && family != Family::byte;
  };
  if (element.value > Scalar::byte || element.index > Scalar::byte) return false;
  if (!element.is_pair()) return element.value != Scalar::none;
  return is_ordered(element.value) && is_ordered(element.index);
}

/// "float32" or "Loc<int16, int32>".
std::string name_of(Element element);

}  // namespace allfold
