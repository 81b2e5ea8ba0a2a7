#pragma once

#include <concepts>

#include "kernels/float_format.hpp"

namespace allfold::kernels {

/// What a result that equals the finite `fill` becomes, so that nobody takes it for missing: the
/// next number towards 0. Beside 0 it is the least normal number, as programs that flush subnormal
/// ones would read those as 0. That does not happen to float16, whose normal numbers are coarse.
template <class T>
constexpr T beside(T fill) {
  using Format = FloatFormat<T>;
  using Bits = typename Format::Bits;
  if ((bits_of(fill) & Format::magnitude_mask) != 0) {
    return from_bits<T>(static_cast<Bits>(bits_of(fill) - 1));
  }
  return from_bits<T>(std::same_as<T, Float16> ? Bits{1} : Bits{1} << Format::fraction_bits);
}

}  // namespace allfold::kernels
