#include "core/settings.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <variant>

#include "core/error.hpp"

namespace allfold {
namespace {

struct Declaration {
  const char* name;
  std::variant<bool Settings::*, std::string Settings::*> member;
  std::string_view meaning;
};

constexpr auto declarations = std::to_array<Declaration>({
    {"ALLFOLD_REPORT", &Settings::report,
     "At MPI_Finalize, rank 0 prints how many calls were served and forwarded"},
    {"ALLFOLD_SIMD", &Settings::simd,
     "The kernels to use: auto, avx512, avx2, sse4, neon or reference"},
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

std::string show(bool value) { return value ? "1" : "0"; }
std::string show(const std::string& value) { return value; }

}  // namespace

Settings parse_settings(FunctionRef<const char*(const char*)> lookup) {
  Settings values;
  for (const Declaration& declaration : declarations) {
    const char* text = lookup(declaration.name);
    if (text == nullptr || *text == '\0') continue;
    std::visit([&](auto member) { parse(declaration.name, text, values.*member); },
               declaration.member);
  }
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
