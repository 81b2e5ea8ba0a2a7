#pragma once

#include "core/error.hpp"

namespace allfold::mpi {

/// Puts the function's name before the message of any error.
template <class Call>
void named(const char* function, const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", function, error.what());
  }
}

}  // namespace allfold::mpi
