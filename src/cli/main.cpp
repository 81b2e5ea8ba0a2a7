#include <fmt/core.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "allfold/allfold.hpp"
#include "cli/agreement.hpp"
#include "cli/arguments.hpp"
#include "cli/bench/bench.hpp"
#include "cli/compress.hpp"
#include "cli/info.hpp"
#include "cli/reduce.hpp"
#include "cli/run.hpp"
#include "cli/session.hpp"
#include "cli/tune/tune.hpp"
#include "core/error.hpp"

namespace allfold::cli {
namespace {

constexpr int usage_status = 2;

int execute(const HelpRequest& help) {
  fmt::print("{}", help.text);
  return EXIT_SUCCESS;
}

int execute(const UsageError& error) {
  if (launched_processes() == 1) {
    print_error(error.message);
  } else {
    run_on_all_ranks(
        [&] { all_or_none([&] { fail(ErrorCode::invalid_argument, "{}", error.message); }); });
  }
  return usage_status;
}

int execute(const VersionRequest& /*request*/) {
  fmt::print("allfold {}\n", version());
  return EXIT_SUCCESS;
}

/// `exit` would drop what it cannot write, and say nothing.
void finish_output() {
  if (std::fflush(stdout) != 0)
    fail(ErrorCode::io, "cannot write the standard output: {}", std::strerror(errno));
  if (std::ferror(stdout) != 0) fail(ErrorCode::io, "cannot write the standard output");
}

int execute_request(const Request& request) {
  // Past the limit on file size, a write should fail and not kill. A program would inherit that.
  if (!std::holds_alternative<RunOptions>(request)) std::signal(SIGXFSZ, SIG_IGN);
  const int status = std::visit([](const auto& kind) { return execute(kind); }, request);
  if (status == EXIT_SUCCESS) finish_output();
  return status;
}

}  // namespace
}  // namespace allfold::cli

int main(int count, char** arguments) {
  try {
    return allfold::cli::execute_request(allfold::cli::parse_arguments(count, arguments));
  } catch (const std::exception& error) {
    allfold::cli::print_error(error.what());
    return EXIT_FAILURE;
  }
}
