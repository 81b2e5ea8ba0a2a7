#include <csignal>
#include <cstdlib>

#include "allfold/allfold.hpp"
#include "cli/agreement.hpp"
#include "cli/arguments.hpp"
#include "cli/bench/bench.hpp"
#include "cli/compress.hpp"
#include "cli/info.hpp"
#include "cli/output.hpp"
#include "cli/reduce.hpp"
#include "cli/run.hpp"
#include "cli/tune/tune.hpp"
#include "core/error.hpp"
#include "mpi/launcher.hpp"

namespace allfold::cli {
namespace {

constexpr int usage_status = 2;

int execute(const HelpRequest& help) {
  write_output(help.text);
  return EXIT_SUCCESS;
}

int execute(const UsageError& error) {
  if (mpi::launched_processes() == 1) {
    print_error(error.message);
    return usage_status;
  }
  try {
    run_on_all_ranks(
        [&] { all_or_none([&] { fail(ErrorCode::invalid_argument, "{}", error.message); }); });
  } catch (const Error&) {
    print_error(error.message);  // The launcher's processes are separate jobs, so each speaks.
  }
  return usage_status;
}

int execute(const VersionRequest& /*request*/) {
  print_output("allfold {}\n", version());
  return EXIT_SUCCESS;
}

int execute_request(const Request& request, char** arguments) {
  if (std::holds_alternative<BenchOptions>(request)) enter_drop_in(arguments);
  // Past the limit on file size, a write should fail and not kill. A program would inherit that.
  if (!std::holds_alternative<RunOptions>(request)) std::signal(SIGXFSZ, SIG_IGN);
  return std::visit([](const auto& kind) { return execute(kind); }, request);
}

}  // namespace
}  // namespace allfold::cli

int main(int count, char** arguments) {
  try {
    return allfold::cli::execute_request(allfold::cli::parse_arguments(count, arguments),
                                         arguments);
  } catch (const std::exception& error) {
    allfold::cli::print_error(error.what());
    return EXIT_FAILURE;
  }
}
