#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace allfold::io {

/// Of ASCII letters only.
std::string lower_case(std::string text);

std::vector<std::string> words_in(std::string_view text, std::string_view separators = " \t\r\n");

/// Whether `word` is in a list that blanks separate.
bool has_word(std::string_view list, std::string_view word);

}  // namespace allfold::io
