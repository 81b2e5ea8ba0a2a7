#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "io/array.hpp"

namespace allfold::io {

/// Values of a type that is known only at run time.
class Cells {
 public:
  Cells() = default;
  Cells(Scalar type, Count count) { reset(type, count); }

  /// Keeps the memory, but no promised content.
  void reset(Scalar type, Count count);

  [[nodiscard]] Scalar type() const { return type_; }
  [[nodiscard]] Count count() const { return count_; }
  [[nodiscard]] std::span<std::byte> bytes() { return {bytes_.data(), size()}; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return {bytes_.data(), size()}; }

  template <class T>
  [[nodiscard]] std::span<T> as() {
    return {reinterpret_cast<T*>(bytes_.data()), count_.value()};
  }
  template <class T>
  [[nodiscard]] std::span<const T> as() const {
    return {reinterpret_cast<const T*>(bytes_.data()), count_.value()};
  }

 private:
  [[nodiscard]] std::size_t size() const { return (count_ * cell_size(type_)).value(); }

  Scalar type_ = Scalar::none;
  Count count_;
  std::vector<std::byte> bytes_;
};

/// One flag for each cell.
using Mask = std::vector<std::uint8_t>;

/// The type of the same family in which long sums lose least: at least 64 bits to a real number.
constexpr Scalar widened(Scalar type) {
  const Family family = traits_of(type).family;
  if (family == Family::signed_integer || family == Family::boolean) return Scalar::int64;
  if (family == Family::unsigned_integer) return Scalar::uint64;
  if (type == Scalar::float16 || type == Scalar::float32) return Scalar::float64;
  return type == Scalar::complex64 ? Scalar::complex128 : type;
}

constexpr bool is_inexact(Scalar type) {
  return traits_of(type).family == Family::floating || traits_of(type).family == Family::complex;
}

/// Changes the cells' type: to or from bool, to `widened` and back, or from an integer to float64.
/// `spare` lends its memory.
void convert(Cells& cells, Scalar type, Cells& spare);

/// Sets each flagged cell to the one cell of `value`, which has the same type.
void overwrite(Cells& cells, const Mask& where, const Cells& value);

/// Divides each cell, of a widened inexact type, by its own divisor.
void divide(Cells& cells, std::span<const std::uint32_t> divisors);

}  // namespace allfold::io
