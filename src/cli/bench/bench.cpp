#include "cli/bench/bench.hpp"

#include <algorithm>

#include "allfold/allfold.hpp"
#include "cli/agreement.hpp"
#include "cli/bench/results.hpp"
#include "core/error.hpp"

namespace allfold::cli {
namespace {

using namespace bench;

constexpr std::size_t largest_size = std::size_t{1} << 30;

std::vector<Case> chosen_cases(const BenchOptions& options) {
  std::vector<Case> chosen;
  std::string names;
  for (const Case& candidate : all_cases()) {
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

std::vector<std::size_t> chosen_sizes(const BenchOptions& options) {
  if (options.max_size > largest_size) {
    fail(ErrorCode::invalid_argument, "bench: --max-size is {}, above the limit of 1 GiB",
         options.max_size);
  }
  std::vector<std::size_t> sizes;
  for (std::size_t bytes = 8; bytes <= options.max_size; bytes *= options.quick ? 16 : 2) {
    if (bytes >= options.min_size) sizes.push_back(bytes);
  }
  if (sizes.empty()) {
    fail(ErrorCode::invalid_argument, "bench: none of the sizes lies between {} and {} bytes",
         options.min_size, options.max_size);
  }
  return sizes;
}

void run_benchmarks(const BenchOptions& options) {
  std::vector<Case> cases;
  std::vector<std::size_t> sizes;
  all_or_none([&] {
    cases = chosen_cases(options);
    sizes = chosen_sizes(options);
  });
  const Communicator world{MPI_COMM_WORLD};
  const bool prints_tables = world.rank() == 0 && !options.json;
  if (prints_tables) print_heading(world.size());

  const std::chrono::milliseconds budget{options.quick ? 40 : 80};
  std::vector<CaseResult> results;
  for (const Case& current : cases) {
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
  if (world.rank() == 0 && options.json) print_json(world.size(), results);
}

}  // namespace

int execute(const BenchOptions& options) {
  return run_on_all_ranks([&] { run_benchmarks(options); });
}

}  // namespace allfold::cli
