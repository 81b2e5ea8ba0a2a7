#include "cli/tune/tune.hpp"

#include "cli/output.hpp"
#include "cli/ranks/agreement.hpp"
#include "cli/tune/search.hpp"
#include "core/settings.hpp"
#include "io/format.hpp"
#include "io/pending_file.hpp"
#include "mpi/tuning_table.hpp"

namespace allfold::cli {
namespace {

using Seconds = std::chrono::duration<double>;

void require_neutral_settings() {
  const Settings& active = settings();
  if (active.check || active.reproducible || active.timeout.count() > 0 ||
      active.algorithm != "auto" || active.compress_always) {
    fail(ErrorCode::invalid_setting,
         "tune: unset ALLFOLD_ALGORITHM, ALLFOLD_CHECK, ALLFOLD_COMPRESS_ALWAYS, "
         "ALLFOLD_REPRODUCIBLE and ALLFOLD_TIMEOUT, which change what would be measured");
  }
}

std::vector<std::size_t> sizes_to_tune(const TuneOptions& options) {
  constexpr std::size_t most = std::size_t{1} << 30;
  const std::size_t last = options.max_size.value_or(options.quick ? 512 << 10 : 8 << 20);
  if (last < 8 || last > most) {
    fail(ErrorCode::invalid_argument, "tune: --max-size is {}, but must be from 8 B to 1 GiB",
         last);
  }
  std::vector<std::size_t> sizes;
  for (std::size_t bytes = 8; bytes <= last; bytes *= options.quick ? 4 : 2) sizes.push_back(bytes);
  return sizes;
}

/// Short messages come first, so that a spent budget costs only the longest.
std::vector<tune::Search::Finding> find_rules(tune::Search& search,
                                              const std::vector<std::size_t>& sizes, bool prints,
                                              int ranks) {
  std::vector<tune::Search::Finding> findings;
  constexpr std::size_t largest_buffer = std::size_t{256} << 20;
  for (const std::size_t bytes : sizes) {
    for (std::size_t row = 0; row < collective_table.size(); ++row) {
      const auto kind = static_cast<Collective>(row);
      if (kind == Collective::barrier || (has_shares(kind) && bytes * ranks > largest_buffer))
        continue;
      if (search.is_out_of_time()) {
        if (prints) {
          print_output("Time ran out at {} bytes. What was not measured keeps the defaults.\n",
                       bytes);
        }
        return findings;
      }
      auto finding = search.best_for(kind, bytes);
      if (!finding.gains.empty()) findings.push_back(std::move(finding));
    }
  }
  return findings;
}

void run_tuner(const TuneOptions& options) {
  int rank = 0;
  schedule::Tuning table{mpi::this_origin()};
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &table.ranks);
  std::vector<std::size_t> sizes;
  std::optional<bench::Field> field;
  std::optional<io::PendingFile> output;
  all_or_none([&] {
    require_neutral_settings();
    sizes = sizes_to_tune(options);
    if (table.ranks == 1) {
      fail(ErrorCode::invalid_argument,
           "tune: one rank has nothing to tune. Start it with mpiexec, placed as the program is");
    }
    if (options.file) {
      io::refuse_to_replace(*options.file, options.output);
      field.emplace(BenchOptions{.max_size = sizes.back(),
                                 .file = options.file,
                                 .reading = options.reading,
                                 .bound = options.bound});
      if (field->type() == Scalar::float16) {
        fail(ErrorCode::invalid_argument,
             "tune: {} has float16, which the drop-in never compresses", *options.file);
      }
    }
    if (rank == 0)
      io::about_file(options.output, [&] {
        io::require_name_for(io::Format::text, options.output);
        output.emplace(options.output);
      });
  });

  const Seconds budget{options.seconds.value_or(options.quick ? 5 : 60)};
  tune::Search search{0.7 * budget, 16 * sizes.size() * collective_table.size(),
                      field ? &*field : nullptr};
  table.nodes = search.nodes();
  const auto findings = find_rules(search, sizes, rank == 0, table.ranks);
  tune::Search second_trial{0.3 * budget, 12 * findings.size() + 1, field ? &*field : nullptr};
  for (const auto& [rule, gains] : findings) {
    if (!second_trial.confirms(rule)) continue;
    table.rules.push_back(rule);
    if (rank == 0) print_output("{} of {} bytes:{}\n", traits_of(rule.kind).name, rule.most, gains);
  }
  std::ranges::sort(table.rules, {},
                    [](const auto& rule) { return std::pair{rule.kind, rule.most}; });

  all_or_none([&] {
    if (!output) return;
    const std::string text = schedule::to_text(table);
    io::about_file(options.output, [&] {
      output->file().write(Bytes{}, std::as_bytes(std::span{text}));
      output->finish();
      output->publish();
    });
    print_output("Wrote {} for ranks={} nodes={}, with {} rows. Use it as ALLFOLD_TUNING.\n",
                 options.output, table.ranks, table.nodes, table.rules.size());
  });
}

}  // namespace

int execute(const TuneOptions& options) {
  return run_on_all_ranks([&] { run_tuner(options); });
}

}  // namespace allfold::cli
