#pragma once

#include <complex>
#include <cstdint>
#include <span>

#include "core/element.hpp"

namespace allfold::io {

template <class T>
inline constexpr Family family_of = traits_of(element_of<T>.value).family;

/// Calls `visit(T{})` with the C++ type of a file's cells.
void visit_cell_type(Scalar type, auto visit) {
  const auto among = [&](auto... cells) {
    return ((element_of<decltype(cells)>.value == type && (visit(cells), true)) || ...);
  };
  if (!among(bool{}, std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{}, std::uint8_t{},
             std::uint16_t{}, std::uint32_t{}, std::uint64_t{}, Float16{}, 0.0F, 0.0, 0.0L,
             std::complex<float>{}, std::complex<double>{}, std::complex<long double>{})) {
    fail(ErrorCode::invalid_type, "array files do not hold {}", traits_of(type).name);
  }
}

/// The cell as a type that has arithmetic.
template <class T>
T number_in(T cell) {
  return cell;
}
inline float number_in(Float16 cell) { return static_cast<float>(cell); }

template <class T>
T cell_from(auto number) {
  if constexpr (std::is_same_v<T, Float16>) {
    return Float16::from_float(static_cast<float>(number));
  } else if constexpr (std::is_same_v<T, bool>) {
    return number != decltype(number){};
  } else if constexpr (family_of<T> == Family::complex && std::is_arithmetic_v<decltype(number)>) {
    return T{static_cast<typename T::value_type>(number)};
  } else {
    return static_cast<T>(number);
  }
}

}  // namespace allfold::io
