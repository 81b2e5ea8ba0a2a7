#include "cli/bench/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "allfold/version.hpp"
#include "cli/output.hpp"
#include "kernels/target.hpp"
#include "mpi/tuning_table.hpp"

namespace allfold::cli::bench {
namespace {

constexpr int json_format_version = 1;

std::string size_text(std::size_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (bytes >= 1 << 20) return fmt::format("{:.4g} MiB", size / (1 << 20));
  return bytes >= 1 << 10 ? fmt::format("{:.4g} KiB", size / (1 << 10))
                          : fmt::format("{} B", bytes);
}

double geometric_mean(const std::vector<Row>& rows) {
  double logarithms = 0;
  for (const Row& row : rows) logarithms += std::log(row.timing.ratio);
  return std::exp(logarithms / static_cast<double>(rows.size()));
}

}  // namespace

void print_heading(int ranks) {
  print_output("Allfold {} beside {}: {} ranks, {} kernels, {}\n", version(), mpi_library(), ranks,
               kernels::active_target(), mpi::this_origin().cpu);
}

void print_table(const CaseResult& result) {
  print_output("\n{}\n{:>10} {:>14} {:>14} {:>9}\n", result.name, "size", "MPI (us)",
               "Allfold (us)", "speed-up");
  for (const auto& [bytes, timing] : result.rows) {
    print_output("{:>10} {:>14.3f} {:>14.3f} {:>8.2f}x\n", size_text(bytes),
                 timing.mpi_seconds * 1e6, timing.allfold_seconds * 1e6, timing.ratio);
  }
  const Row worst =
      std::ranges::min(result.rows, {}, [](const Row& row) { return row.timing.ratio; });
  print_output("  geometric mean {:.2f}x; worst {:.2f}x, at {}\n", geometric_mean(result.rows),
               worst.timing.ratio, size_text(worst.bytes));
}

void print_table(const CodecResult& result) {
  print_output("\ncodec: {} bytes, bound {:.6g}, threads {}\n{:>10} {:>14} {:>14}\n", result.bytes,
               result.bound, result.threads, "", "GB/s", "ratio");
  for (const CodecStep& step : result.steps) {
    print_output("{:>10} {:>14.2f} {:>14.2f}\n", step.name,
                 static_cast<double>(result.bytes) / step.seconds / 1e9, step.ratio);
  }
}

void print_json(int ranks, const std::optional<CodecResult>& codec,
                const std::vector<CaseResult>& results) {
  using Json = nlohmann::ordered_json;
  Json cases = Json::array();
  for (const CaseResult& result : results) {
    Json sizes = Json::array();
    for (const auto& [bytes, timing] : result.rows) {
      sizes.push_back({{"bytes", bytes},
                       {"mpi_seconds", timing.mpi_seconds},
                       {"allfold_seconds", timing.allfold_seconds},
                       {"speedup", timing.ratio}});
    }
    cases.push_back(
        {{"name", result.name}, {"geometric_mean", geometric_mean(result.rows)}, {"sizes", sizes}});
  }
  Json document{{"format", json_format_version},
                {"allfold", version()},
                {"mpi", mpi_library()},
                {"cpu", mpi::this_origin().cpu},
                {"simd", kernels::active_target()},
                {"ranks", ranks},
                {"cases", cases}};
  if (codec) {
    Json& entry = document["codec"];
    entry = {{"bytes", codec->bytes}, {"bound", codec->bound}, {"threads", codec->threads}};
    for (const CodecStep& step : codec->steps) {
      entry[step.name] = {{"seconds", step.seconds}, {"ratio", step.ratio}};
    }
  }
  print_output("{}\n", document.dump(2));
}

}  // namespace allfold::cli::bench
