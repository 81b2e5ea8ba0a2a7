#include <csignal>
#include <cstdlib>

#include "allfold/version.hpp"
#include "cli/arguments.hpp"
#include "cli/compress.hpp"
#include "cli/info.hpp"
#include "cli/mpi_choice.hpp"
#include "cli/output.hpp"
#include "cli/reduce.hpp"
#include "cli/run.hpp"
#include "core/error.hpp"
#include "core/launcher.hpp"

namespace allfold::cli {
namespace {

constexpr int usage_status = 2;

int execute(const HelpRequest& help) {
  write_output(help.text);
  return EXIT_SUCCESS;
}

int execute(const UsageError& error) {
  if (this_launch().processes == 1) {
    print_error(error.message);
    return usage_status;
  }
  try {
    on_ranks().run([&](World& world) {
      world.all_or_none([&] { fail(ErrorCode::invalid_argument, "{}", error.message); });
    });
  } catch (const Error&) {
    print_error(error.message);  // The launcher's processes are separate jobs, so each speaks.
  }
  return usage_status;
}

int execute(const BenchOptions& options) { return on_ranks().bench(options); }

int execute(const TuneOptions& options) { return on_ranks().tune(options); }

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
