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

struct InfoOptions {};

inline constexpr const char* fold_op_names =
    "sum, prod, mean, min, max, minloc, maxloc, logical_and, logical_or, logical_xor, bit_and, "
    "bit_or or bit_xor";

/// How to read array files.
struct InputOptions {
  std::optional<std::string> fill;
  std::optional<std::string> dtype;
  std::optional<std::string> variable;
};

struct ReduceOptions {
  std::string op;
  std::vector<std::string> inputs;
  std::string output;
  std::optional<std::string> index_output;
  InputOptions reading;
};

struct RunOptions {
  std::vector<std::string> command;
};

struct BenchOptions {
  std::vector<std::string> cases;
  std::size_t min_size = 8;
  std::size_t max_size = 64 << 20;
  bool quick = false;
  bool json = false;
};

/// What the command line asks for. Each kind has an `int execute(const Kind&)`.
using Request = std::variant<HelpRequest, UsageError, VersionRequest, InfoOptions, ReduceOptions,
                             RunOptions, BenchOptions>;

Request parse_arguments(int count, const char* const* arguments);

}  // namespace allfold::cli
