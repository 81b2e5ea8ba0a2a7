#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "allfold/element.hpp"
#include "core/sizes.hpp"

namespace allfold {

enum class Family : std::uint8_t {
  none,
  signed_integer,
  unsigned_integer,
  floating,
  complex,
  boolean,
  byte
};

struct ScalarTraits {
  std::string_view name;
  Family family;
  std::uint8_t size;
  std::uint8_t alignment;
};

/// One row for each `Scalar`, in its order.
inline constexpr auto scalar_table = std::to_array<ScalarTraits>({
    {"none", Family::none, 0, 1},
    {"int8", Family::signed_integer, 1, 1},
    {"int16", Family::signed_integer, 2, 2},
    {"int32", Family::signed_integer, 4, 4},
    {"int64", Family::signed_integer, 8, 8},
    {"uint8", Family::unsigned_integer, 1, 1},
    {"uint16", Family::unsigned_integer, 2, 2},
    {"uint32", Family::unsigned_integer, 4, 4},
    {"uint64", Family::unsigned_integer, 8, 8},
    {"float16", Family::floating, 2, 2},
    {"bfloat16", Family::floating, 2, 2},
    {"float32", Family::floating, 4, 4},
    {"float64", Family::floating, 8, 8},
    {"long double", Family::floating, sizeof(long double), alignof(long double)},
    {"float128", Family::floating, 16, 16},
    {"complex64", Family::complex, 8, 4},
    {"complex128", Family::complex, 16, 8},
    {"complex long double", Family::complex, 2 * sizeof(long double), alignof(long double)},
    {"complex256", Family::complex, 32, 16},
    {"bool", Family::boolean, 1, 1},
    {"byte", Family::byte, 1, 1},
});
static_assert(scalar_table.size() == static_cast<std::size_t>(Scalar::byte) + 1);

constexpr const ScalarTraits& traits_of(Scalar scalar) {
  return scalar_table[static_cast<std::size_t>(scalar)];
}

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
