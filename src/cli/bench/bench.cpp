#include "cli/bench/bench.hpp"

#include <algorithm>
#include <bit>

#include "allfold/allfold.hpp"
#include "cli/bench/results.hpp"
#include "cli/ranks/agreement.hpp"
#include "core/error.hpp"

namespace allfold::cli {
namespace {

using namespace bench;

constexpr std::size_t largest_size = std::size_t{1} << 30;

std::vector<Case> chosen_cases(const BenchOptions& options, const std::vector<Case>& candidates) {
  std::vector<Case> chosen;
  std::string names;
  for (const Case& candidate : candidates) {
    names += "\n  " + candidate.name;
    const auto starts_name = [&](const std::string& text) {
      return (candidate.name + ' ').starts_with(text + ' ');
    };
    if (options.cases.empty() ? candidate.is_headline || !options.quick
                              : std::ranges::any_of(options.cases, starts_name)) {
      chosen.push_back(candidate);
    }
  }
  for (const std::string& text : options.cases) {
    if (names.find("\n  " + text + ' ') == std::string::npos &&
        std::ranges::find(chosen, text, &Case::name) == chosen.end()) {
      fail(ErrorCode::invalid_argument, "bench: no case is named '{}'. The cases are:{}", text,
           names);
    }
  }
  return chosen;
}

std::size_t least_size(const BenchOptions& options) {
  if (options.min_size != 0) return options.min_size;
  if (!options.file) return 8;
  // Lower still, if that is what it takes to have one size.
  return std::min<std::size_t>(64 << 10,
                               std::bit_floor(options.max_size) / (options.quick ? 8 : 1));
}

/// An odd number of the longest item, an eighth below a power of two.
std::size_t odd_size_below(std::size_t power) {
  constexpr std::size_t item = 16;
  return ((power / 8 * 7 / item - 1) | 1) * item;
}

std::vector<std::size_t> chosen_sizes(const BenchOptions& options) {
  if (options.max_size > largest_size) {
    fail(ErrorCode::invalid_argument, "bench: --max-size is {}, above the limit of 1 GiB",
         options.max_size);
  }
  const std::size_t least = least_size(options);
  std::vector<std::size_t> sizes;
  for (std::size_t bytes = 8; bytes <= options.max_size; bytes *= options.quick ? 16 : 2) {
    if (bytes < least) continue;
    const bool is_round = options.round_sizes || bytes < 64 || odd_size_below(bytes) < least;
    sizes.push_back(is_round ? bytes : odd_size_below(bytes));
  }
  if (sizes.empty()) {
    fail(ErrorCode::invalid_argument, "bench: none of the sizes lies between {} and {} bytes",
         least, options.max_size);
  }
  return sizes;
}

std::vector<Case> cases_on(const Field& field, int ranks, int threads) {
  std::vector<Case> cases = compressed_cases(field, ranks, threads);
  cases.insert(cases.begin(), {"codec", true, nullptr});  // It has no rival, so no contest.
  return cases;
}

void run_benchmarks(const BenchOptions& options) {
  const Communicator world{MPI_COMM_WORLD};
  const int threads = options.bound.threads;
  std::optional<Field> field;
  std::vector<Case> cases;
  std::vector<std::size_t> sizes;
  all_or_none([&] {
    sizes = chosen_sizes(options);
    if (options.file) field.emplace(options);
    cases = chosen_cases(options, field ? cases_on(*field, world.size(), threads) : all_cases());
  });
  const bool prints_tables = world.rank() == 0 && !options.json;
  if (prints_tables) print_heading(world.size());

  const std::chrono::milliseconds budget{options.quick ? 40 : 80};
  std::vector<CaseResult> results;
  std::optional<CodecResult> codec;
  for (const Case& current : cases) {
    if (!current.make) {
      all_or_none([&] {
        if (world.rank() == 0) codec = time_codec(*field, threads);
      });
      if (prints_tables) print_table(*codec);
      continue;
    }
    CaseResult result{current.name};
    const auto contest = current.make();
    for (const std::size_t bytes : sizes) {
      bool fits = false;
      all_or_none([&] { fits = contest->resize(bytes); });
      const std::string label = fmt::format("{} of {} bytes", current.name, bytes);
      if (fits) result.rows.push_back({bytes, time_contest(*contest, label, budget)});
    }
    if (result.rows.empty()) continue;
    if (prints_tables) print_table(result);
    results.push_back(std::move(result));
  }
  if (world.rank() == 0 && options.json) print_json(world.size(), codec, results);
}

}  // namespace

int execute(const BenchOptions& options) {
  return run_on_all_ranks([&] { run_benchmarks(options); });
}

}  // namespace allfold::cli
