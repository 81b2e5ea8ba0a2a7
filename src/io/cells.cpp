#include "io/cells.hpp"

#include <algorithm>

#include "io/cell_types.hpp"

namespace allfold::io {
namespace {

/// Only these are compiled, which is a quarter of all pairs.
constexpr bool is_convertible(Scalar from, Scalar to) {
  if (from == to) return false;
  if (from == Scalar::boolean || to == Scalar::boolean || to == widened(from)) return true;
  return is_inexact(from) ? from == widened(to) : to == Scalar::float64;
}

template <class From>
void convert_from(std::span<const From> from, Cells& to) {
  visit_cell_type(to.type(), [&]<class To>(To) {
    constexpr Element source = element_of<From>;
    if constexpr (is_convertible(source.value, element_of<To>.value)) {
      To* out = to.as<To>().data();
      for (const From cell : from) *out++ = cell_from<To>(number_in(cell));
    }
  });
}

}  // namespace

void Cells::reset(Scalar type, Count count) {
  bytes_.resize(std::max(bytes_.size(), (count * cell_size(type)).value()));
  type_ = type;
  count_ = count;
}

void convert(Cells& cells, Scalar type, Cells& spare) {
  if (cells.type() == type) return;
  if (!is_convertible(cells.type(), type)) {
    fail(ErrorCode::invalid_type, "cannot convert {} to {}", traits_of(cells.type()).name,
         traits_of(type).name);
  }
  spare.reset(type, cells.count());
  visit_cell_type(cells.type(),
                  [&]<class From>(From) { convert_from<From>(cells.as<From>(), spare); });
  std::swap(cells, spare);
}

void overwrite(Cells& cells, const Mask& where, const Cells& value) {
  visit_cell_type(cells.type(), [&]<class T>(T) {
    const T replacement = value.as<T>().front();
    const std::uint8_t* flag = where.data();
    for (T& cell : cells.as<T>()) cell = *flag++ != 0 ? replacement : cell;
  });
}

void divide(Cells& cells, std::span<const std::uint32_t> divisors) {
  visit_cell_type(cells.type(), [&]<class T>(T) {
    constexpr Scalar type = element_of<T>.value;
    if constexpr (is_inexact(type) && widened(type) == type) {
      const std::uint32_t* divisor = divisors.data();
      for (T& cell : cells.as<T>()) cell /= *divisor++;
    } else {
      fail(ErrorCode::invalid_type, "cannot divide {}", traits_of(type).name);
    }
  });
}

}  // namespace allfold::io
