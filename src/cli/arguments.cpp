// The only file that includes CLI11, which is slow to compile.
#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>
#include <memory>

namespace allfold::cli {
namespace {

/// A subcommand, and the options that become the request if it is chosen.
template <class Options>
std::pair<CLI::App&, Options&> add_command(CLI::App& app, Request& request, const char* name,
                                           const char* summary) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand(name, summary);
  command->callback([options, &request] { request = *options; });
  return {*command, *options};
}

CLI::Option* add_optional(CLI::App& command, const char* name, std::optional<std::string>& value,
                          const char* meaning) {
  return command.add_option_function<std::string>(
      name, [&value](const std::string& text) { value = text; }, meaning);
}

void add_input_options(CLI::App& command, InputOptions& options, const char* fill_meaning) {
  add_optional(command, "--var", options.variable, "The variable to read from netCDF files")
      ->type_name("NAME");
  add_optional(command, "--fill", options.fill, fill_meaning)->type_name("VALUE");
  add_optional(command, "--dtype", options.dtype,
               "The type of raw files, as NumPy names it: float32, '>i2'")
      ->type_name("TYPE");
}

void add_reduce_command(CLI::App& app, Request& request) {
  auto [command, options] = add_command<ReduceOptions>(
      app, request, "reduce", "Fold arrays of one shape into one, cell by cell, across the ranks");
  command
      .add_option("files", options.inputs,
                  "The arrays: .npy, netCDF with --var, or raw binary with --dtype")
      ->type_name("FILE")
      ->required();
  command.add_option("--op", options.op, fold_op_names)->type_name("OP")->required();
  command
      .add_option("-o,--output", options.output,
                  "Where to write the result: .npy, or netCDF if it is named *.nc")
      ->type_name("FILE")
      ->required();
  add_optional(command, "--index-out", options.index_output,
               "For minloc and maxloc: where to write the 0-based position\nof each winning file")
      ->type_name("FILE");
  add_input_options(command, options.reading, "Skip cells with this value, such as -999 or nan");
  command.footer("Example: mpiexec -n 4 allfold reduce --op mean --fill nan day*.npy -o mean.npy");
}

void add_run_command(CLI::App& app, Request& request) {
  auto [command, options] =
      add_command<RunOptions>(app, request, "run", "Run an unchanged MPI program on Allfold");
  command.add_option("program", options.command, "The program and its arguments")->required();
  command.footer("Example: ALLFOLD_REPORT=1 mpiexec -n 4 allfold run ./solver --steps 100");
}

/// The words after `run` are the program's own, so CLI11 must not see them.
std::optional<RunOptions> program_to_run(std::vector<std::string> words) {
  if (words.size() < 2 || words[0] != "run") return std::nullopt;
  const bool has_separator = words[1] == "--" && words.size() > 2;
  if (words[1].starts_with('-') && !has_separator) return std::nullopt;
  words.erase(words.begin(), words.begin() + (has_separator ? 2 : 1));
  return RunOptions{words};
}

void add_bench_command(CLI::App& app, Request& request) {
  auto [command, options] = add_command<BenchOptions>(
      app, request, "bench", "Time Allfold beside the underlying MPI, and check every result");
  command
      .add_option("cases", options.cases,
                  "The first words of the cases to run: allreduce, 'allreduce float sum'")
      ->type_name("CASE");
  command.add_option("--min-size", options.min_size, "The smallest message; 8 B by default")
      ->transform(CLI::AsSizeValue{false}.description(""))
      ->type_name("SIZE");
  command.add_option("--max-size", options.max_size, "The largest message; 64 MiB by default")
      ->transform(CLI::AsSizeValue{false}.description(""))
      ->type_name("SIZE");
  command.add_flag("--quick", options.quick, "Fewer sizes and cases, in a few seconds");
  command.add_flag("--json", options.json, "Print JSON in place of tables");
  command.footer("Example: mpiexec -n 2 allfold bench --max-size 1MiB allreduce");
}

void add_info_command(CLI::App& app, Request& request) {
  add_command<InfoOptions>(app, request, "info",
                           "Print the MPI, the SIMD target and every setting");
}

}  // namespace

Request parse_arguments(int count, const char* const* arguments) {
  if (auto run = program_to_run({arguments + 1, arguments + count})) return *run;

  CLI::App app{"Allfold combines many arrays into one.", "allfold"};
  app.set_version_flag("--version", std::string{}, "Print the version and exit");
  app.require_subcommand(0, 1);

  Request request = UsageError{"no subcommand was given (see allfold --help)"};
  add_reduce_command(app, request);
  add_run_command(app, request);
  add_bench_command(app, request);
  add_info_command(app, request);

  try {
    app.parse(count, arguments);
  } catch (const CLI::CallForVersion&) {
    return VersionRequest{};
  } catch (const CLI::CallForHelp&) {
    return HelpRequest{app.help()};
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    const std::string command = chosen.empty() ? "" : chosen.front()->get_name() + " ";
    return UsageError{error.what() + (" (see allfold " + command + "--help)")};
  }
  return request;
}

}  // namespace allfold::cli
