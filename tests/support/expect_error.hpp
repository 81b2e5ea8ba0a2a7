#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "allfold/error.hpp"
#include "core/function_ref.hpp"

namespace allfold::testing {

/// Use as `EXPECT_TRUE(fails_with(code, "part of the message", [&] { ... }))`.
inline ::testing::AssertionResult fails_with(ErrorCode code, std::string_view words,
                                             FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() == code && std::string_view{error.what()}.find(words) != std::string::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure()
           << "got code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace allfold::testing
