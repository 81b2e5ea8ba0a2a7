#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/function_ref.hpp"

namespace allfold {

/// What the ALLFOLD_* environment variables ask for. settings.cpp declares and explains each.
struct Settings {
  bool report = false;
  std::string simd = "auto";
};

/// This process's settings, read once. Throws `invalid_setting` if a value makes no sense.
const Settings& settings();

/// Reads settings through `lookup`, which gives a variable's value or null.
Settings parse_settings(FunctionRef<const char*(const char*)> lookup);

struct SettingDescription {
  std::string_view name;
  std::string value;
  std::string_view meaning;
};

std::vector<SettingDescription> describe(const Settings& values);

}  // namespace allfold
