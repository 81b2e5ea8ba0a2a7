#pragma once

#include <array>
#include <string_view>

#include "allfold/element.hpp"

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

}  // namespace allfold
