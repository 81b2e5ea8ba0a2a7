#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace allfold::cli {

struct HelpRequest {
  std::string text;
};

struct UsageError {
  std::string message;
};

struct VersionRequest {};

struct InfoOptions {
  std::optional<std::string> program;
};

inline constexpr const char* fold_op_names =
    "sum, prod, mean, std, var, min, max, minloc, maxloc, logical_and, logical_or, logical_xor, "
    "bit_and, "
    "bit_or or bit_xor";

/// How to read array files.
struct InputOptions {
  std::optional<std::string> fill;
  std::optional<std::string> dtype;
  std::optional<std::string> variable;
};

/// The parser lets through at most one bound, which is finite and not negative.
struct BoundOptions {
  std::optional<double> absolute;
  std::optional<double> relative;
  int threads = 1;
};

struct ReduceOptions {
  std::string op;
  std::vector<std::string> inputs;
  std::string output;
  std::optional<std::string> index_output;
  std::optional<std::string> fill_output;
  std::vector<std::string> variables;  ///< All, if there are none.
  std::optional<std::string> over;
  int deflate_level = 0;
  bool filter = false;  ///< Whether the bound is for storing the result, not for the ranks' totals.
  InputOptions reading;
  BoundOptions bound;
};

/// From `--abs NAME=BOUND` or `--rel NAME=BOUND`.
struct NamedBound {
  std::string variable;
  double value = 0;
  bool is_relative = false;
};

struct CompressRequest {
  std::string input;
  std::string output;
  InputOptions reading;
  BoundOptions bound;
  std::vector<NamedBound> named_bounds;
  bool compact = false;
};

struct DecompressRequest {
  std::string input;
  std::string output;
  int threads = 1;
};

struct InspectRequest {
  std::string input;
};

struct RunOptions {
  std::vector<std::string> command;
};

struct BenchOptions {
  std::vector<std::string> cases;
  std::size_t min_size = 0;  ///< 0 for the default.
  std::size_t max_size = 64 << 20;
  bool quick = false;
  bool round_sizes = false;
  bool json = false;
  std::optional<std::string> file;
  InputOptions reading;
  BoundOptions bound;
};

struct TuneOptions {
  std::string output;
  std::optional<double> seconds;
  std::optional<std::size_t> max_size;
  bool quick = false;
  std::optional<std::string> file;
  InputOptions reading;
  BoundOptions bound;
};

/// What the command line asks for. Each kind has an `int execute(const Kind&)`.
using Request = std::variant<HelpRequest, UsageError, VersionRequest, InfoOptions, ReduceOptions,
                             CompressRequest, DecompressRequest, InspectRequest, RunOptions,
                             BenchOptions, TuneOptions>;

Request parse_arguments(int count, const char* const* arguments);

}  // namespace allfold::cli
