#include "io/fill_value.hpp"

#include <cerrno>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "io/cell_types.hpp"
#include "kernels/beside.hpp"

namespace allfold::io {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64, "must hold any 64-bit integer");

template <class T>
bool can_hold(long double number) {
  if constexpr (std::is_integral_v<T>) {
    return number == std::trunc(number) && number >= std::numeric_limits<T>::min() &&
           number <= std::numeric_limits<T>::max();
  } else {
    const auto stored = std::real(number_in(cell_from<T>(number)));
    return std::isinf(stored) == std::isinf(number) && (stored == 0) == (number == 0);
  }
}

bool is_nan(auto number) { return std::isnan(std::real(number)) || std::isnan(std::imag(number)); }

}  // namespace

Cells parse_fill_value(const std::string& text, Scalar type) {
  char* end = nullptr;
  errno = 0;
  long double number = std::strtold(text.c_str(), &end);
  const bool is_in_range = errno != ERANGE;
  if (text.empty() || *end != '\0') {
    fail(ErrorCode::invalid_argument, "the fill value '{}' is not a number", text);
  }
  // The program that wrote the file read the same digits as a double, and rounded that.
  const bool is_from_double =
      widened(type) == Scalar::float64 || widened(type) == Scalar::complex128;

  if (!is_in_range || !cell_holding(number, type)) {
    fail(ErrorCode::invalid_argument, "the fill value {} does not fit the type {}", text,
         traits_of(type).name);
  }
  if (is_from_double) number = std::strtod(text.c_str(), nullptr);
  return cell_holding(number, type).value();
}

std::optional<Cells> cell_holding(long double number, Scalar type) {
  std::optional<Cells> cell;
  visit_cell_type(type, [&]<class T>(T) {
    if (can_hold<T>(number)) cell.emplace(type, Count{1}).as<T>().front() = cell_from<T>(number);
  });
  return cell;
}

Cells default_fill_value(Scalar type) {
  const long double values = std::ldexp(1.0L, narrow<int>(cell_size(type).times(8).value()));
  const int inset = cell_size(type) == Bytes{8} ? 2 : 1;
  long double number = 0x1.ep122L;
  if (traits_of(type).family == Family::signed_integer) number = inset - values / 2;
  if (traits_of(type).family == Family::unsigned_integer) number = values - inset;
  return cell_holding(number, type).value();
}

std::vector<Cells> spare_fill_values(Scalar type) {
  std::vector<Cells> values{default_fill_value(type)};
  visit_cell_type(type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      constexpr long double lowest = std::numeric_limits<T>::min();
      constexpr long double highest = std::numeric_limits<T>::max();
      for (const long double number : {lowest, highest, highest - 1}) {
        values.push_back(cell_holding(number, type).value());
      }
    } else {
      values.push_back(cell_holding(std::nanl(""), type).value());
    }
  });
  return values;
}

std::optional<Cells> value_beside(const Cells& fill) {
  std::optional<Cells> beside;
  visit_cell_type(fill.type(), [&]<class T>(T) {
    if constexpr (!std::is_integral_v<T>) {
      const T value = fill.as<T>().front();
      const auto real = std::real(number_in(value));
      if (!std::isfinite(real)) return;
      if constexpr (std::is_same_v<T, Float16>) {
        beside = cell_holding(number_in(kernels::beside(value)), fill.type());
      } else if constexpr (sizeof real > sizeof(double)) {
        beside = cell_holding(real == 0 ? LDBL_MIN : std::nextafter(real, 0.0L), fill.type());
      } else {
        beside = cell_holding(kernels::beside(real), fill.type());
      }
    }
  });
  return beside;
}

bool holds_nan(const Cells& fill) {
  bool found = false;
  visit_cell_type(fill.type(), [&]<class T>(T) {
    if constexpr (!std::is_integral_v<T>) found = is_nan(number_in(fill.as<T>().front()));
  });
  return found;
}

std::string to_string(const Cells& fill) {
  std::string text;
  visit_cell_type(fill.type(), [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      text = fmt::format("{}", +fill.as<T>().front());
    } else {
      text = fmt::format("{}", std::real(number_in(fill.as<T>().front())));
    }
  });
  return text;
}

void flag_missing(const Cells& cells, const Cells& fill, Mask& missing) {
  visit_cell_type(cells.type(), [&]<class T>(T) {
    const auto marker = number_in(fill.as<T>().front());
    std::uint8_t* flag = missing.data();
    if constexpr (!std::is_integral_v<T>) {
      if (is_nan(marker)) {
        for (const T cell : cells.as<T>()) *flag++ |= is_nan(number_in(cell));
        return;
      }
    }
    for (const T cell : cells.as<T>()) *flag++ |= number_in(cell) == marker;
  });
}

}  // namespace allfold::io
