// Section 4.4 of the CF conventions. Leap seconds are not counted.
#include "io/netcdf/calendar.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <tuple>

#include "core/error.hpp"
#include "io/dtype.hpp"
#include "io/netcdf/units.hpp"
#include "io/words.hpp"

namespace allfold::io::netcdf {
namespace {

std::string calendar_of(const TimeUnits& time) {
  const std::vector<std::string> words = words_in(lower_case(time.calendar));
  if (words.empty() || words.front() == "gregorian") return "standard";
  if (words.front() == "noleap") return "365_day";
  return words.front() == "all_leap" ? "366_day" : words.front();
}

/// These name the same days differently.
bool is_real(const std::string& calendar) {
  return has_word("standard proleptic_gregorian julian", calendar);
}

/// Counted from a day that is the same in all real calendars.
std::optional<long double> day_number(const std::string& calendar, int year, int month, int day) {
  if (month < 1 || month > 12 || day < 1 || day > 31) return std::nullopt;
  if (calendar == "360_day") return 360.0L * year + 30 * month + day;
  // With years that start in March, a leap day is the last of its year.
  const long double years = month < 3 ? year - 1.0L : year;
  const int in_year = (153 * ((month + 9) % 12) + 2) / 5 + day;
  if (calendar == "365_day") return 365 * years + in_year;
  if (calendar == "366_day") return 366 * years + in_year;
  if (!is_real(calendar)) return std::nullopt;
  const long double julian = 365 * years + std::floor(years / 4) + in_year;
  const bool is_before_reform = std::tuple{year, month, day} < std::tuple{1582, 10, 15};
  if (calendar == "julian" || (calendar == "standard" && is_before_reform)) return julian;
  return julian - std::floor(years / 100) + std::floor(years / 400) + 2;
}

class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_{text} {}

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  template <class Number>
  bool read(Number& number) {
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error == std::errc{}) rest_.remove_prefix(end - rest_.data());
    return error == std::errc{};
  }

  /// The seconds in HH[:MM[:SS.S]], or 0 if there is no such time.
  double clock() {
    unsigned hours = 0;
    unsigned minutes = 0;
    double seconds = 0;
    if (read(hours) && skip(":") && read(minutes) && skip(":")) read(seconds);
    if (hours >= 100) std::tie(hours, minutes) = std::pair{hours / 100, hours % 100};  // HHMM
    return 3600.0 * hours + 60.0 * minutes + seconds;
  }

  [[nodiscard]] bool is_done() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

std::optional<long double> seconds_at(std::string_view date, const std::string& calendar) {
  DateScanner scanner{date};
  int year = 0;
  int month = 1;
  int day = 1;
  if (!scanner.read(year) || !scanner.skip("-") || !scanner.read(month) ||
      (scanner.skip("-") && !scanner.read(day))) {
    return std::nullopt;
  }
  double seconds = scanner.skip(" ") || scanner.skip("t") ? scanner.clock() : 0;
  scanner.skip(" ");
  if (!scanner.skip("z") && !scanner.skip("utc") && !scanner.skip("gmt")) {
    const bool is_west = scanner.skip("-");
    if (!is_west) scanner.skip("+");
    seconds += is_west ? scanner.clock() : -scanner.clock();
  }
  const auto days = day_number(calendar, year, month, day);
  if (!days || !scanner.is_done()) return std::nullopt;
  return *days * 86400 + seconds;
}

/// From `time` to seconds.
std::optional<TimeConversion> parse_time_units(const TimeUnits& time) {
  const std::vector<std::string> words = words_in(lower_case(time.units));
  if (words.empty()) return std::nullopt;
  const std::string calendar = calendar_of(time);
  // Only there do months have one length.
  const bool is_month = calendar == "360_day" && has_word("month months", words[0]);
  const double unit = is_month ? 30 * 86400 : seconds_in(words[0]);
  if (unit == 0 || (words.size() > 1 && !time.has_epoch())) return std::nullopt;
  if (words.size() == 1) return TimeConversion{unit, 0};
  std::string date = words[2];
  for (std::size_t word = 3; word < words.size(); ++word) date += ' ' + words[word];
  const auto epoch = seconds_at(date, calendar);
  return epoch ? std::optional{TimeConversion{unit, *epoch}} : std::nullopt;
}

}  // namespace

bool TimeUnits::has_epoch() const {
  const std::vector<std::string> words = words_in(lower_case(units));
  return words.size() > 2 && words[1] == "since";
}

TimeConversion time_conversion(const TimeUnits& from, const TimeUnits& to) {
  const std::string source_calendar = calendar_of(from);
  const std::string target_calendar = calendar_of(to);
  if (source_calendar == target_calendar) {
    if (words_in(from.units) == words_in(to.units)) return {};
  } else if (!is_real(source_calendar) || !is_real(target_calendar)) {
    fail(ErrorCode::io, "its calendar is {}, not {}", excerpt(source_calendar),
         excerpt(target_calendar));
  }
  const auto source = parse_time_units(from);
  const auto target = parse_time_units(to);
  if (!source || !target || from.has_epoch() != to.has_epoch()) {
    fail(ErrorCode::io, "its time is in '{}', which cannot be converted to '{}'",
         excerpt(from.units), excerpt(to.units));
  }
  return {source->scale / target->scale, (source->offset - target->offset) / target->scale};
}

}  // namespace allfold::io::netcdf
