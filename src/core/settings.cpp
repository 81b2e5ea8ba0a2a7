#include "core/settings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <iterator>
#include <sstream>
#include <variant>

#include "core/error.hpp"

namespace allfold {
namespace {

using Seconds = std::chrono::duration<double>;

struct Declaration {
  const char* name;
  std::variant<bool Settings::*, int Settings::*, std::string Settings::*, FunctionSet Settings::*,
               Seconds Settings::*, std::vector<int> Settings::*, std::optional<double> Settings::*,
               std::optional<std::string> Settings::*>
      member;
  std::string_view meaning;
};

constexpr auto declarations = std::to_array<Declaration>({
    {"ALLFOLD_REPORT", &Settings::report,
     "At MPI_Finalize, rank 0 prints each function's calls, bytes and time"},
    {"ALLFOLD_REPORT_JSON", &Settings::report_json,
     "Turns the report on, and also writes it to this file as JSON"},
    {"ALLFOLD_TUNING", &Settings::tuning, "The table that `allfold tune` wrote for this machine"},
    {"ALLFOLD_SIMD", &Settings::simd,
     "The kernels to use: auto, avx512, avx2, sse4, neon or reference"},
    {"ALLFOLD_DISABLE", &Settings::disabled,
     "MPI functions that the drop-in leaves alone, such as MPI_Bcast,MPI_Scan, or all"},
    {"ALLFOLD_REPRODUCIBLE", &Settings::reproducible,
     "Float and double sums do not depend on rank order, node layout or algorithm"},
    {"ALLFOLD_CHECK", &Settings::check,
     "Ranks compare op, count, root and type signature before each collective"},
    {"ALLFOLD_TIMEOUT", &Settings::timeout,
     "Seconds after which a waiting rank names those that have not arrived; 0 for never"},
    {"ALLFOLD_ALGORITHM", &Settings::algorithm,
     "The algorithm between nodes, in place of the table's choice"},
    {"ALLFOLD_PRETEND_NODES", &Settings::pretend_nodes,
     "Splits each machine into nodes of so many ranks, such as 1, or 2,3 for uneven ones"},
    {"ALLFOLD_CUDA", &Settings::cuda,
     "Look for GPU buffers, if there is a driver; 0 takes every buffer for host memory"},
    {"ALLFOLD_CUDA_IPC", &Settings::cuda_ipc,
     "Ranks of one node pass GPU data through CUDA IPC; 0 uses pinned memory"},
    {"ALLFOLD_ERROR_BOUND", &Settings::error_bound,
     "The drop-in may compress a sum, min or max of floats, within this absolute error"},
    {"ALLFOLD_MOVE_ERROR_BOUND", &Settings::move_error_bound,
     "The same for bcast, scatter, gather and allgather"},
    {"ALLFOLD_ALLTOALL_ERROR_BOUND", &Settings::alltoall_error_bound, "The same for alltoall"},
    {"ALLFOLD_COMPRESS_ALWAYS", &Settings::compress_always,
     "Where a bound is given, the drop-in compresses short messages and within a node too"},
    {"ALLFOLD_COUNT_LIMIT", &Settings::count_limit,
     "The largest count that Allfold passes to the MPI, or to a user's op, as an int"},
    {"ALLFOLD_NETCDF_LIBRARY", &Settings::netcdf_library,
     "The netCDF-C that the command loads, in place of the one that it was built with"},
});

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) {
    return static_cast<char>(std::tolower(letter));
  });
  return text;
}

void parse(const char* name, const std::string& text, bool& value) {
  const std::string word = lower_case(text);
  value = word == "1" || word == "true" || word == "yes" || word == "on";
  if (!value && word != "0" && word != "false" && word != "no" && word != "off") {
    fail(ErrorCode::invalid_setting, "{} is '{}', but must be 0 or 1", name, text);
  }
}

void parse(const char* /*name*/, const std::string& text, std::string& value) {
  value = lower_case(text);
}

void parse(const char* /*name*/, const std::string& text, std::optional<std::string>& path) {
  path = text;
}

/// The words between commas and spaces.
std::vector<std::string> words_of(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream stream{text};
  return {std::istream_iterator<std::string>{stream}, {}};
}

template <class Number>
bool read_number(const std::string& text, Number& value) {
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc{} && stop == end;
}

void parse(const char* name, const std::string& text, FunctionSet& value) {
  for (const std::string& word : words_of(text)) {
    const std::string wanted = lower_case(word);
    FunctionSet named;
    for (std::size_t row = 0; row < function_names.size(); ++row) {
      const std::string known = lower_case(std::string{function_names[row]});
      named[row] = wanted == "all" || wanted == known || "mpi_" + wanted == known;
    }
    if (named.none()) {
      fail(ErrorCode::invalid_setting, "{} names '{}', which is none of: all, {}", name, word,
           fmt::format("{}", fmt::join(function_names, ", ")));
    }
    value |= named;
  }
}

void parse(const char* name, const std::string& text, Seconds& value) {
  constexpr double longest = 1e9;
  double seconds = 0;
  if (!read_number(text, seconds) || !(seconds >= 0 && seconds <= longest)) {
    fail(ErrorCode::invalid_setting, "{} is '{}', but must be a number of seconds from 0 to {}",
         name, text, longest);
  }
  value = Seconds{seconds};
}

void parse(const char* name, const std::string& text, int& value) {
  if (!read_number(text, value) || value <= 0)
    fail(ErrorCode::invalid_setting, "{} is '{}', but must be a positive number", name, text);
}

void parse(const char* name, const std::string& text, std::vector<int>& value) {
  for (const std::string& word : words_of(text)) {
    if (!read_number(word, value.emplace_back()) || value.back() <= 0) {
      fail(ErrorCode::invalid_setting, "{} is '{}', but must be a list of positive numbers", name,
           text);
    }
  }
}

void parse(const char* name, const std::string& text, std::optional<double>& value) {
  value = parse_bound(name, text);
}

std::string show(const FunctionSet& value) {
  std::vector<std::string_view> names;
  for (std::size_t row = 0; row < value.size(); ++row) {
    if (value[row]) names.push_back(function_names[row]);
  }
  return value.all() ? "all" : fmt::format("{}", fmt::join(names, ","));
}

std::string show(int value) { return fmt::format("{}", value); }
std::string show(Seconds value) { return fmt::format("{}", value.count()); }
std::string show(const std::vector<int>& value) { return fmt::format("{}", fmt::join(value, ",")); }
std::string show(std::optional<double> value) { return value ? fmt::format("{}", *value) : "off"; }
std::string show(const std::optional<std::string>& path) { return path.value_or(""); }
std::string show(bool value) { return value ? "1" : "0"; }
std::string show(const std::string& value) { return value; }

}  // namespace

std::optional<double> parse_optional_number(const char* name, const std::string& text) {
  const std::vector<std::string> words = words_of(lower_case(text));
  std::string word = words.size() == 1 && text.find(',') == std::string::npos ? words[0] : "";
  if (word == "off") return std::nullopt;
  if (word.starts_with('+')) word.erase(0, 1);
  std::ranges::replace(word, 'd', 'e');  // Fortran's exponent.
  double number = 0;
  if (!read_number(word, number)) {
    fail(ErrorCode::invalid_setting, "{} is '{}', but must be a number or off", name, text);
  }
  return number;
}

std::optional<double> parse_bound(const char* name, const std::string& text) {
  const std::optional<double> bound = parse_optional_number(name, text);
  if (!bound) return bound;
  if (!std::isfinite(*bound) || *bound < 0) {
    fail(ErrorCode::invalid_setting, "{} is '{}', but must be finite and not negative", name, text);
  }
  return std::abs(*bound);
}

Settings parse_settings(FunctionRef<const char*(const char*)> lookup) {
  Settings values;
  for (const Declaration& declaration : declarations) {
    const char* text = lookup(declaration.name);
    if (text == nullptr || *text == '\0') continue;
    std::visit([&](auto member) { parse(declaration.name, text, values.*member); },
               declaration.member);
  }
  if (values.report_json) values.report = true;
  return values;
}

const Settings& settings() {
  // Never destroyed: a program may call MPI from an exit handler.
  static const auto* const values = new Settings{
      parse_settings([](const char* name) -> const char* { return std::getenv(name); })};
  return *values;
}

std::vector<SettingDescription> describe(const Settings& values) {
  std::vector<SettingDescription> rows;
  rows.reserve(declarations.size());
  for (const Declaration& declaration : declarations) {
    rows.push_back(
        {declaration.name,
         std::visit([&](auto member) { return show(values.*member); }, declaration.member),
         declaration.meaning});
  }
  return rows;
}

}  // namespace allfold
