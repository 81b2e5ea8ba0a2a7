#pragma once

#include <bitset>
#include <chrono>
#include <climits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/function.hpp"
#include "core/function_ref.hpp"

namespace allfold {

using FunctionSet = std::bitset<function_names.size()>;

/// What the ALLFOLD_* environment variables ask for. settings.cpp declares and explains each.
struct Settings {
  bool report = false;
  std::optional<std::string> report_json;  ///< A path. It turns `report` on.
  std::optional<std::string> netcdf_library;
  std::optional<std::string> tuning;  ///< A path.
  std::string simd = "auto";
  FunctionSet disabled;
  bool reproducible = false;
  bool check = false;
  std::chrono::duration<double> timeout{};  ///< 0 means none.
  std::string algorithm = "auto";
  std::vector<int> pretend_nodes;  ///< Ranks on each node; the list repeats. Empty means none.
  bool cuda = true;
  bool cuda_ipc = true;
  std::optional<double> error_bound;
  std::optional<double> move_error_bound;
  std::optional<double> alltoall_error_bound;
  bool compress_always = false;
  int count_limit = INT_MAX;
};

/// This process's settings, read once. Throws `invalid_setting` if a value makes no sense.
const Settings& settings();

/// Reads settings through `lookup`, which gives a variable's value or null.
Settings parse_settings(FunctionRef<const char*(const char*)> lookup);

/// A number as C or Fortran prints one, or nothing for "off". Throws `invalid_setting`.
std::optional<double> parse_optional_number(const char* name, const std::string& text);
/// The same, but the number must be finite and not negative.
std::optional<double> parse_bound(const char* name, const std::string& text);

struct SettingDescription {
  std::string_view name;
  std::string value;
  std::string_view meaning;
};

std::vector<SettingDescription> describe(const Settings& values);

}  // namespace allfold
