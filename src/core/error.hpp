#pragma once

#include <fmt/format.h>

#include "allfold/error.hpp"

namespace allfold {

[[noreturn, gnu::cold]] void throw_formatted(ErrorCode code, fmt::string_view format,
                                             fmt::format_args arguments);

/// Throws an `Error`. The formatting is out of line, so a check costs its caller one branch.
template <class... Args>
[[noreturn, gnu::cold]] void fail(ErrorCode code, fmt::format_string<const Args&...> format,
                                  const Args&... arguments) {
#if FMT_VERSION >= 100000
  throw_formatted(code, format.get(), fmt::make_format_args(arguments...));
#else
  throw_formatted(code, format, fmt::make_format_args(arguments...));
#endif
}

/// Makes the call, and puts the function's name before the message of any error.
template <class Call>
auto named(const char* function, const Call& call) {
  try {
    return call();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", function, error.what());
  }
}

}  // namespace allfold
