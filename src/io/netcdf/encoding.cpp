#include "io/netcdf/encoding.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "io/cell_types.hpp"
#include "io/fill_value.hpp"
#include "io/words.hpp"

namespace allfold::io::netcdf {
namespace {

constexpr long double endless = std::numeric_limits<long double>::infinity();
constexpr std::array range_attributes{"valid_range", "valid_min", "valid_max"};

Family family_of_attribute(Variable variable, const char* name) {
  return traits_of(scalar_for(variable.attribute(name).value_or(Attribute{}).type)).family;
}

/// The classic formats have no unsigned types. An attribute marks them, or a range that only an
/// unsigned byte has. Some protocols have no signed bytes, and mark those.
Scalar stored_type_of(Variable variable) {
  const Scalar type = scalar_for(variable.type());
  if (type == Scalar::none) {
    fail(ErrorCode::io, "the variable '{}' holds text or records, not numbers", variable.name());
  }
  const std::string mark = lower_case(variable.text("_Unsigned"));
  bool is_unsigned = mark == "true";
  if (type == Scalar::int8 && mark.empty()) {
    std::vector<long double> range;
    for (const char* name : range_attributes) {
      if (is_inexact(scalar_for(variable.attribute(name).value_or(Attribute{}).type))) continue;
      std::ranges::copy(variable.numbers(name), std::back_inserter(range));
    }
    is_unsigned = range.size() == 2 && range[0] >= 0 && range[1] > 127 && range[1] < 256;
  }
  constexpr int distance = static_cast<int>(Scalar::uint8) - static_cast<int>(Scalar::int8);
  const Family family = traits_of(type).family;
  int shift = 0;
  if (family == Family::signed_integer && is_unsigned) shift = distance;
  if (family == Family::unsigned_integer && mark == "false") shift = -distance;
  return static_cast<Scalar>(static_cast<int>(type) + shift);
}

/// The least and the greatest value of type `T` in an interval, the wrong way round if there is
/// none. A limit that was written as a double is rounded as the float data was.
template <class T>
std::pair<T, T> ends_in(long double lowest, long double highest) {
  if constexpr (std::is_integral_v<T>) {
    lowest = std::max<long double>(std::ceil(lowest), std::numeric_limits<T>::min());
    highest = std::min<long double>(std::floor(highest), std::numeric_limits<T>::max());
    if (!(lowest <= highest)) return {T{1}, T{0}};
  }
  return {static_cast<T>(lowest), static_cast<T>(highest)};
}

}  // namespace

Encoding::Encoding(Variable variable, Use use) : stored_type_{stored_type_of(variable)} {
  read_markers(variable);
  read_packing(variable);
  if (use == Use::data) read_valid_range(variable);
  if (markers_.empty() && valid_.empty()) return;
  if (packing_) {
    fill_ = default_fill_value(type());  // A packed marker could be a real value once unpacked.
  } else if (!markers_.empty()) {
    fill_ = markers_.front();
  } else {
    for (const Cells& candidate : spare_fill_values(stored_type_)) {
      Mask is_invalid(1);
      flag_invalid(candidate, is_invalid);
      if (!fill_ && is_invalid.front() != 0) fill_ = candidate;
    }
  }
}

/// An attribute's integers have the sign that the variable's are marked with.
std::vector<long double> Encoding::stored_numbers(Variable variable, const char* name) const {
  std::vector<long double> numbers = variable.numbers(name);
  if (stored_type_ == scalar_for(variable.type()) ||
      family_of_attribute(variable, name) == Family::floating) {
    return numbers;
  }
  const long double values = std::ldexp(1.0L, narrow<int>(cell_size(stored_type_).value() * 8));
  for (long double& number : numbers) {
    if (!cell_holding(number, stored_type_) && cell_holding(number, scalar_for(variable.type()))) {
      number += number < 0 ? values : -values;
    }
  }
  return numbers;
}

void Encoding::read_markers(Variable variable) {
  for (const char* name : {"_FillValue", "missing_value"}) {
    for (const long double number : stored_numbers(variable, name)) {
      if (auto marker = cell_holding(number, stored_type_)) markers_.push_back(std::move(*marker));
    }
  }
  // Cells that were never written hold the default. In bytes it is as likely to be data, and so it
  // is with the other sign, which puts it in the middle of the range.
  if (!variable.attribute("_FillValue") && cell_size(stored_type_) != Bytes{1} &&
      stored_type_ == scalar_for(variable.type())) {
    markers_.push_back(default_fill_value(stored_type_));
  }
}

void Encoding::read_packing(Variable variable) {
  Packing packing;
  for (auto [name, value] :
       {std::pair{"scale_factor", &packing.scale}, std::pair{"add_offset", &packing.offset}}) {
    const auto attribute = variable.attribute(name);
    if (!attribute) continue;
    const std::vector<long double> numbers = variable.numbers(name);
    if (numbers.size() != 1) {
      fail(ErrorCode::io, "{}:{} is not one number", variable.name(), name);
    }
    *value = static_cast<double>(numbers.front());
    if (attribute->type != NC_FLOAT) packing.type = Scalar::float64;
  }
  if (packing.scale == 1 && packing.offset == 0) return;
  if (stored_type_ != Scalar::float32 && cell_size(stored_type_) > Bytes{2}) {
    packing.type = Scalar::float64;
  }
  packing_ = packing;
}

void Encoding::read_valid_range(Variable variable) {
  Interval range{-endless, endless};
  bool has_real_limit = false;
  for (const std::string_view name : range_attributes) {
    const std::vector<long double> limits = stored_numbers(variable, std::string{name}.c_str());
    if (limits.empty()) continue;
    if (limits.size() != (name == "valid_range" ? 2 : 1)) {
      fail(ErrorCode::io, "{}:{} has {} numbers", variable.name(), name, limits.size());
    }
    // A NaN sets no limit.
    if (name != "valid_max") range.lowest = std::max(range.lowest, limits.front());
    if (name != "valid_min") range.highest = std::min(range.highest, limits.back());
    has_real_limit |= family_of_attribute(variable, std::string{name}.c_str()) == Family::floating;
  }
  if (range.lowest > range.highest) {
    fail(ErrorCode::io, "the valid range of '{}' is empty: it runs from {} to {}", variable.name(),
         static_cast<double>(range.lowest), static_cast<double>(range.highest));
  }
  if (range.lowest == -endless && range.highest == endless) return;

  // Limits should have the stored type. Files that give real ones for packed integers mostly mean
  // unpacked values, but some mean stored ones. A cell stays if either reading keeps it.
  const bool may_be_unpacked =
      packing_ && packing_->scale != 0 && has_real_limit && !is_inexact(stored_type_);
  const auto is_whole = [](long double limit) { return limit == std::trunc(limit); };
  if (!may_be_unpacked || (is_whole(range.lowest) && is_whole(range.highest))) {
    valid_.push_back(range);
  }
  if (!may_be_unpacked) return;
  const long double first = std::round((range.lowest - packing_->offset) / packing_->scale);
  const long double last = std::round((range.highest - packing_->offset) / packing_->scale);
  valid_.push_back({std::min(first, last), std::max(first, last)});
}

void Encoding::flag_invalid(const Cells& cells, Mask& missing) const {
  if (valid_.empty()) return;
  visit_cell_type(cells.type(), [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) {
      const auto [low, high] = ends_in<T>(valid_.front().lowest, valid_.front().highest);
      const auto [other_low, other_high] = ends_in<T>(valid_.back().lowest, valid_.back().highest);
      std::uint8_t* flag = missing.data();
      for (const T cell : cells.as<T>()) {
        *flag++ |=
            !((cell >= low) & (cell <= high)) & !((cell >= other_low) & (cell <= other_high));
      }
    }
  });
}

bool Encoding::is_plain() const {
  return !packing_ && valid_.empty() && std::ranges::all_of(markers_, [&](const Cells& marker) {
    return std::ranges::equal(marker.bytes(), markers_.front().bytes());
  });
}

void Encoding::decode(Cells& cells, Mask& missing, Cells& spare) const {
  missing.assign(cells.count().value(), 0);
  for (const Cells& marker : markers_) flag_missing(cells, marker, missing);
  flag_invalid(cells, missing);
  if (packing_) {
    convert(cells, Scalar::float64, spare);
    for (double& cell : cells.as<double>()) cell = cell * packing_->scale + packing_->offset;
    convert(cells, packing_->type, spare);
  }
  if (fill_) overwrite(cells, missing, *fill_);
}

}  // namespace allfold::io::netcdf
