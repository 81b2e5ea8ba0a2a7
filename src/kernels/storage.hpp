#pragma once

#include <cstddef>
#include <cstring>
#include <limits>
#include <tuple>

#include "allfold/element.hpp"
#include "kernels/scalar_ops.hpp"

namespace allfold::kernels {

#if __LDBL_MANT_DIG__ == 113
using Float128 = long double;
#else
using Float128 = __float128;
#endif

/// The C++ type that holds each `Scalar`, in its order. A bool's byte may hold any value.
template <Scalar scalar>
using Storage = std::tuple_element_t<
    static_cast<std::size_t>(scalar),
    std::tuple<std::nullptr_t, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
               std::uint16_t, std::uint32_t, std::uint64_t, Float16, BFloat16, float, double,
               long double, Float128, Complex<float>, Complex<double>, Complex<long double>,
               Complex<Float128>, std::uint8_t, std::uint8_t>>;

/// Reads a value at any alignment.
template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Writes a value at any alignment.
template <class T>
void store(T value, std::byte* to) {
  std::memcpy(to, &value, sizeof value);
}

/// The x87 format fills 10 bytes. The others are payload to MPI, so they must not be left to
/// chance.
inline void store(long double value, std::byte* to) {
  constexpr std::size_t used = std::numeric_limits<long double>::digits == 64 ? 10 : sizeof value;
  std::memcpy(to, &value, used);
  std::memset(to + used, 0, sizeof value - used);
}

template <class Real>
void store(Complex<Real> value, std::byte* to) {
  store(value.real, to);
  store(value.imaginary, to + sizeof(Real));
}

}  // namespace allfold::kernels
