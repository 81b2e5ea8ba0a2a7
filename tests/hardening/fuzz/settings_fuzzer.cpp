// The libFuzzer target for ALLFOLD_* variables, and for the values of info keys. The first byte
// chooses the variable. A value that is taken must be shown as text that means the same.
#include <cstdlib>

#include "core/error.hpp"
#include "core/settings.hpp"

namespace {

using namespace allfold;

std::string as_shown(std::size_t row, const std::string& text) {
  static const std::vector<SettingDescription> rows = describe({});
  row %= rows.size();
  const Settings parsed = parse_settings([&](const char* name) -> const char* {
    return name == rows[row].name ? text.c_str() : nullptr;
  });
  return describe(parsed)[row].value;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return -1;
  const std::string text{data + 1, data + size};
  const auto attempt = [](const auto& parse) {
    try {
      parse();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_setting) throw;
    }
  };
  attempt([&] { parse_optional_number("allfold_fill", text); });
  attempt([&] {
    if (!(parse_bound("allfold_error_bound", text).value_or(0) >= 0)) std::abort();
  });
  std::optional<std::string> shown;
  attempt([&] { shown = as_shown(data[0], text); });
  if (shown && as_shown(data[0], *shown) != *shown) std::abort();
  return 0;
}
