#include "io/netcdf/units.hpp"

#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <map>
#include <optional>

#include "io/words.hpp"

namespace allfold::io::netcdf {
namespace {

struct UnitNames {
  std::string_view symbol;
  std::string_view names;  ///< In any case, and with or without a plural's s.
  double seconds = 0;
};

constexpr auto unit_names = std::to_array<UnitNames>({
    {"K", "kelvin degk deg_k degreek degree_k degrees_k degree_kelvin degrees_kelvin °k"},
    {"degC", "celsius degc deg_c degreec degree_c degrees_c degree_celsius degrees_celsius °c"},
    {"degrees_north", "degree_north degrees_north degree_n degrees_n degreen degreesn"},
    {"degrees_east", "degree_east degrees_east degree_e degrees_e degreee degreese"},
    {"degrees", "degree deg"},
    {"m", "meter metre"},
    {"km", "kilometer kilometre"},
    {"cm", "centimeter centimetre"},
    {"mm", "millimeter millimetre"},
    {"kg", "kilogram"},
    {"W", "watt"},
    {"Pa", "pascal"},
    {"hPa", "hectopascal millibar mbar mb"},
    {"%", "percent"},
    {"d", "day", 86400},
    {"h", "hour hr", 3600},
    {"min", "minute min", 60},
    {"s", "second sec", 1},
    {"ms", "millisecond msec", 1e-3},
    {"us", "microsecond usec", 1e-6},
    {"ns", "nanosecond", 1e-9},
});

const UnitNames* find_unit(const std::string& word) {
  const std::string name = lower_case(word);
  const std::string singular = name.substr(0, name.size() - (name.ends_with('s') ? 1 : 0));
  for (const UnitNames& unit : unit_names) {
    if (word == unit.symbol || has_word(unit.names, name) || has_word(unit.names, singular)) {
      return &unit;
    }
  }
  return nullptr;
}

/// The power of each unit in a product, if the text is no more than that.
std::optional<std::map<std::string, int>> powers_in(const std::string& units) {
  std::string spaced;
  for (std::size_t at = 0; at < units.size(); ++at) {
    if (units.compare(at, 2, "**") == 0) {
      ++at;
    } else if (units[at] != '^') {
      spaced += units[at] == '/' ? std::string{" / "} : std::string{units[at]};
    }
  }
  std::map<std::string, int> powers;
  int sign = 1;
  for (const std::string& word : words_in(spaced, " .*")) {
    if (word == "/") {
      sign = -1;
      continue;
    }
    if (word == "1" && powers.empty() && !units.starts_with("1.")) continue;
    const std::size_t length = std::min(word.find_first_of("-0123456789()"), word.size());
    std::int8_t power = 1;
    const char* end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data() + length, end, power);
    if (length == 0 || (length < word.size() && (stop != end || error != std::errc{}))) {
      return std::nullopt;
    }
    const UnitNames* known = find_unit(word.substr(0, length));
    powers[known != nullptr ? std::string{known->symbol} : word.substr(0, length)] += sign * power;
    sign = 1;
  }
  return powers;
}

}  // namespace

std::string canonical_units(const std::string& units) {
  std::string joined = fmt::format("{}", fmt::join(words_in(units), "_"));
  if (has_word("none dimensionless unitless", lower_case(joined))) return {};
  if (const UnitNames* known = find_unit(joined)) return std::string{known->symbol};
  const auto powers = powers_in(units);
  if (!powers) return joined;
  std::string text;
  for (const auto& [unit, power] : *powers) {
    // Units that cancel stay, as kg/kg and mol/mol are different ratios.
    text.append(text.empty() ? "" : " ")
        .append(unit)
        .append(power == 1 ? "" : std::to_string(power));
  }
  return text;
}

double seconds_in(const std::string& unit) {
  const UnitNames* known = find_unit(unit);
  return known != nullptr ? known->seconds : 0;
}

}  // namespace allfold::io::netcdf
