// The only file that includes CLI11, which is slow to compile.
#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdlib>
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

double parse_bound(const char* name, const std::string& text) {
  char* end = nullptr;
  const double bound = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(bound) || bound < 0) {
    throw CLI::ValidationError{name +
                               (" is '" + text + "', but must be a finite number, 0 or more")};
  }
  return bound;
}

CLI::Option* add_bound(CLI::App& command, const char* name, std::optional<double>& bound,
                       const char* meaning) {
  const auto store = [name, &bound](const std::string& text) { bound = parse_bound(name, text); };
  return command.add_option_function<std::string>(name, store, meaning)->type_name("BOUND");
}

/// Gives the group that holds the two kinds of bound.
CLI::App& add_either_bound(CLI::App& command, BoundOptions& options) {
  CLI::App& group = *command.add_option_group("Error bound");
  add_bound(group, "--abs", options.absolute, "No value changes by more than this; 0 is lossless");
  add_bound(group, "--rel", options.relative, "The same, as a fraction of the range of the values");
  return group;
}

CLI::Option* add_threads(CLI::App& command, int& threads) {
  constexpr int most_threads = 1024;
  return command.add_option("--threads", threads, "How many threads the codec uses; 1 by default")
      ->check(CLI::Range{1, most_threads}.description(""))
      ->type_name("N");
}

void add_file(CLI::App& command, const char* name, std::string& path, const char* meaning) {
  command.add_option(name, path, meaning)->type_name("FILE")->required();
}

void add_bounds_by_name(CLI::App& group, bool is_relative, CompressRequest& options,
                        const char* meaning) {
  const char* name = is_relative ? "--rel" : "--abs";
  const auto store = [=, &options](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      if (const std::size_t sign = text.rfind('='); sign != std::string::npos && sign != 0) {
        options.named_bounds.push_back(
            {text.substr(0, sign), parse_bound(name, text.substr(sign + 1)), is_relative});
      } else if (options.bound.absolute || options.bound.relative) {
        throw CLI::ValidationError{"only one bound from [--abs,--rel] may be without NAME="};
      } else {
        (is_relative ? options.bound.relative : options.bound.absolute) = parse_bound(name, text);
      }
    }
  };
  group.add_option_function<std::vector<std::string>>(name, store, meaning)
      ->allow_extra_args(false)
      ->type_name("[NAME=]BOUND");
}

void add_compress_command(CLI::App& app, Request& request) {
  auto [command, options] = add_command<CompressRequest>(
      app, request, "compress", "Compress an array or a netCDF file, within an error bound");
  add_file(command, "file", options.input,
           "A netCDF file, or an array: .npy, netCDF with --var, or raw\nbinary with --dtype");
  add_file(command, "-o,--output", options.output,
           "Where to write the result: .nc for a netCDF file, .afz for an array");
  CLI::App& bounds = *command.add_option_group("Error bound");
  add_bounds_by_name(bounds, false, options,
                     "No value changes by more than this; 0 is lossless.\nWith NAME=, for one "
                     "variable of a netCDF file");
  add_bounds_by_name(bounds, true, options, "The same, as a fraction of the range of the values");
  bounds.require_option(1, 2);
  command.add_flag("--compact", options.compact,
                   "Smaller, but slower. A netCDF file is always compact");
  add_input_options(command, options.reading,
                    "Marks missing cells: it is kept exactly, and --rel ignores it");
  add_threads(command, options.bound.threads);
  command.footer(
      "Example: allfold compress ocean.npy -o ocean.afz --rel 1e-3 --fill -1e10\n"
      "         allfold compress ocean.nc -o small.nc --rel 1e-3 --abs TEMP=0.01");
}

void add_decompress_command(CLI::App& app, Request& request) {
  auto [command, options] = add_command<DecompressRequest>(
      app, request, "decompress", "Restore a compressed array or netCDF file");
  add_file(command, "file", options.input,
           "A .afz file, bytes from Python's allfold.compress, or netCDF");
  add_file(command, "-o,--output", options.output,
           "Where to write the result: .npy for an array, .nc for netCDF");
  add_threads(command, options.threads);
  command.footer("Example: allfold decompress ocean.afz -o ocean.npy");
}

void add_inspect_command(CLI::App& app, Request& request) {
  auto [command, options] = add_command<InspectRequest>(
      app, request, "inspect", "Check a compressed file, and print what it holds");
  add_file(command, "file", options.input,
           "A .afz file, bytes from Python's allfold.compress, or netCDF");
}

void add_reduce_command(CLI::App& app, Request& request) {
  auto [command, options] = add_command<ReduceOptions>(
      app, request, "reduce", "Fold arrays of one shape into one, cell by cell, across the ranks");
  command
      .add_option("files", options.inputs,
                  "The arrays: .npy, .afz, netCDF, or raw binary with --dtype")
      ->type_name("FILE")
      ->required();
  command.add_option("--op", options.op, fold_op_names)->type_name("OP")->required();
  add_file(command, "-o,--output", options.output,
           "Where to write the result: .npy, or netCDF if it is named *.nc");
  add_optional(command, "--index-out", options.index_output,
               "For minloc and maxloc: where to write the 0-based position\nof each winning file")
      ->type_name("FILE");
  add_input_options(command, options.reading, "Skip cells with this value, such as -999 or nan");
  command.remove_option(command.get_option("--var"));
  command
      .add_option("--var", options.variables,
                  "A variable of netCDF files; may be repeated. All by default")
      ->allow_extra_args(false)
      ->type_name("NAME");
  add_optional(command, "--over", options.over,
               "Also fold along this dimension, in which the files may\ndiffer: a name in netCDF, "
               "otherwise a number")
      ->type_name("DIM");
  command
      .add_option("--deflate", options.deflate_level, "Deflate a netCDF result, at level 1 to 9")
      ->check(CLI::Range{1, 9}.description(""))
      ->type_name("LEVEL");
  add_optional(command, "--fill-out", options.fill_output,
               "Marks the result's missing cells; the inputs' fill value by default")
      ->type_name("VALUE");
  add_threads(command, options.bound.threads)
      ->needs(add_bound(command, "--abs", options.bound.absolute,
                        "For sum, mean, min and max: compress between the ranks, and\nkeep the "
                        "result within this bound"));
  command
      .add_flag("--filter", options.filter,
                "Spend --abs on storing a netCDF result with Allfold's filter")
      ->needs("--abs");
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

void add_sample_file(CLI::App& command, auto& options, const char* meaning) {
  CLI::Option* file = add_optional(command, "--file", options.file, meaning)->type_name("FILE");
  add_either_bound(command, options.bound).require_option(0, 1);
  add_input_options(command, options.reading, "Marks the array's missing cells");
  for (const char* name : {"--abs", "--rel", "--var", "--fill", "--dtype"}) {
    command.get_option(name)->needs(file);
  }
}

void add_bench_command(CLI::App& app, Request& request) {
  auto [command, options] = add_command<BenchOptions>(
      app, request, "bench", "Time Allfold beside the underlying MPI, and check every result");
  command
      .add_option("cases", options.cases,
                  "The first words of the cases to run: allreduce, 'allreduce float sum'")
      ->type_name("CASE");
  command
      .add_option("--min-size", options.min_size,
                  "The smallest message; 8 B by default, or 64 KiB with --file")
      ->transform(CLI::AsSizeValue{false}.description(""))
      ->type_name("SIZE");
  command.add_option("--max-size", options.max_size, "The largest message; 64 MiB by default")
      ->transform(CLI::AsSizeValue{false}.description(""))
      ->type_name("SIZE");
  command.add_flag("--quick", options.quick, "Fewer sizes and cases, in a few seconds");
  command.add_flag("--round-sizes", options.round_sizes,
                   "Powers of two, and not odd sizes just below them");
  command.add_flag("--json", options.json, "Print JSON in place of tables");
  add_sample_file(command, options, "Time the codec and the compressed collectives on this array");
  add_threads(command, options.bound.threads)->needs(command.get_option("--file"));
  command.footer("Example: mpiexec -n 2 allfold bench --max-size 1MiB allreduce");
}

void add_tune_command(CLI::App& app, Request& request) {
  auto [command, options] = add_command<TuneOptions>(
      app, request, "tune", "Measure this machine and placement, and write a tuning table");
  add_file(command, "-o,--output", options.output, "Where to write the table");
  command.add_flag("--quick", options.quick, "Fewer sizes, in 5 seconds");
  add_bound(command, "--seconds", options.seconds, "The time budget; 60 by default")
      ->type_name("N");
  command.add_option("--max-size", options.max_size, "The largest message; 8 MiB by default")
      ->transform(CLI::AsSizeValue{false}.description(""))
      ->type_name("SIZE");
  add_sample_file(command, options, "Also find where compression pays, on this array");
  command.footer("Example: mpiexec -n 64 allfold tune -o cluster.tuning");
}

void add_info_command(CLI::App& app, Request& request) {
  auto [command, options] = add_command<InfoOptions>(
      app, request, "info", "Print the MPI, the SIMD target and every setting");
  command.add_option("program", options.program, "Print this program's MPI instead");
}

}  // namespace

Request parse_arguments(int count, const char* const* arguments) {
  if (auto run = program_to_run({arguments + 1, arguments + count})) return *run;

  CLI::App app{"Allfold combines many arrays into one.", "allfold"};
  app.set_version_flag("--version", std::string{}, "Print the version and exit");
  app.require_subcommand(0, 1);

  Request request = UsageError{"no subcommand was given (see allfold --help)"};
  add_reduce_command(app, request);
  add_compress_command(app, request);
  add_decompress_command(app, request);
  add_inspect_command(app, request);
  add_run_command(app, request);
  add_bench_command(app, request);
  add_tune_command(app, request);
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
