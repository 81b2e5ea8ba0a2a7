#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

namespace allfold::cli {

/// Writes to standard output at once, or throws: `exit` would drop what it cannot write.
void write_output(std::string_view text);

template <typename... Arguments>
void print_output(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_output(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Prints "allfold: MESSAGE" to standard error.
void print_error(std::string_view message);

}  // namespace allfold::cli
