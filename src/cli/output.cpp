#include "cli/output.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "core/error.hpp"

namespace allfold::cli {

void write_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail(ErrorCode::io, "cannot write the standard output: {}", std::strerror(errno));
}

void print_error(std::string_view message) {
  std::fputs(fmt::format("allfold: {}\n", message).c_str(), stderr);
}

}  // namespace allfold::cli
