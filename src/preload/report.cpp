#include "preload/report.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <string>

#include "core/settings.hpp"
#include "engine/compression/streams.hpp"

namespace allfold::preload {
namespace {

constexpr int report_format = 1;

struct ReasonText {
  std::string_view key;
  std::string_view text;
};

/// One row for each `mpi::Reason`, in its order.
constexpr auto reasons = std::to_array<ReasonText>({
    {"served", "served"},
    {"young_communicator", "the communicator had not been used enough to pay for its set-up"},
    {"intercommunicator", "an intercommunicator"},
    {"no_resources", "shared memory or a communicator context could not be had"},
    {"switched_off", "switched off by ALLFOLD_DISABLE"},
    {"nonblocking",
     "a nonblocking or persistent call has a user's op, or spans nodes without "
     "MPI_THREAD_MULTIPLE"},
    {"mpi_is_faster", "the underlying MPI is as fast for this case"},
    {"beyond_the_standard",
     "the standard does not allow these arguments, so the underlying MPI decides"},
    {"unknown_window", "the window was not made through the drop-in"},
    {"not_started", "MPI was not started through the drop-in"},
    {"profiled", "a profiler wraps a function that the drop-in must see"},
    {"other_job", "the communicator has processes of another job"},
    {"cuda_aware_mpi",
     "the MPI moves GPU memory itself; with only host buffers, set ALLFOLD_CUDA=0"},
});

struct Tally {
  std::array<std::atomic<std::uint64_t>, reasons.size()> calls;
  std::atomic<std::uint64_t> bytes;
  std::atomic<std::int64_t> nanoseconds;
  std::atomic<std::int64_t> served_nanoseconds;
};

constinit std::array<Tally, function_names.size()> tallies{};

struct OwnWork {
  std::mutex mutex;
  std::map<std::string_view, std::pair<std::uint64_t, std::chrono::nanoseconds>> by_name;
};

OwnWork& own_work() {
  // Never destroyed: a program may call MPI from an exit handler.
  static auto* const instance = new OwnWork;
  return *instance;
}

/// Every name in it is a constant of ours, so none needs escaping.
struct ReportText {
  std::string totals;
  std::string details;
  std::string costs;
  std::vector<std::string> json_functions;
  std::chrono::duration<double> all_time{};
  std::chrono::duration<double> served_time{};

  void add_cost(std::string_view name, std::uint64_t calls, std::uint64_t bytes,
                std::chrono::duration<double> time, std::string_view more_json = "") {
    all_time += time;
    costs += fmt::format("allfold: cost of {}: calls={} bytes={} seconds={:.6f}\n", name, calls,
                         bytes, time.count());
    json_functions.push_back(
        fmt::format(R"(    "{}": {{"calls": {}, "bytes": {}, "seconds": {:.9f}{}}})", name, calls,
                    bytes, time.count(), more_json));
  }

  void take(std::string_view name, Tally& tally) {
    const std::uint64_t served = tally.calls[0].exchange(0);
    std::uint64_t forwarded = 0;
    std::vector<std::string> json_reasons;
    for (std::size_t route = 1; route < reasons.size(); ++route) {
      const std::uint64_t calls = tally.calls[route].exchange(0);
      if (calls == 0) continue;
      forwarded += calls;
      details += fmt::format("allfold: forwarded {} x {}: {}\n", calls, name, reasons[route].text);
      json_reasons.push_back(fmt::format(R"("{}": {})", reasons[route].key, calls));
    }
    if (served + forwarded == 0) return;
    served_time += std::chrono::nanoseconds{tally.served_nanoseconds.exchange(0)};
    totals += fmt::format("allfold: {} served={} forwarded={}\n", name, served, forwarded);
    add_cost(name, served + forwarded, tally.bytes.exchange(0),
             std::chrono::nanoseconds{tally.nanoseconds.exchange(0)},
             fmt::format(R"(, "served": {}, "forwarded": {}, "reasons": {{{}}})", served, forwarded,
                         fmt::join(json_reasons, ", ")));
  }
};

/// An older report survives a failure. A link or a device is written through, not replaced.
void write_json(const std::string& path, const std::string& json) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  const bool is_direct = fs::exists(status) && !fs::is_regular_file(status);
  const std::string written = is_direct ? path : fmt::format("{}.{}.tmp", path, getpid());
  std::ofstream file{written};
  file << json;
  file.close();
  if (file && (is_direct || std::rename(written.c_str(), path.c_str()) == 0)) return;
  fmt::print(stderr, "allfold: ALLFOLD_REPORT_JSON: cannot write {}: {}\n", path,
             std::strerror(errno));
  if (!is_direct) fs::remove(written, ignored);
}

}  // namespace

void record(Function function, mpi::Reason route, int status) {
  const CallCost cost = end_call(function, status == MPI_SUCCESS);
  Tally& tally = tallies[static_cast<std::size_t>(function)];
  tally.calls[static_cast<std::size_t>(route)].fetch_add(1, std::memory_order_relaxed);
  tally.bytes.fetch_add(cost.bytes, std::memory_order_relaxed);
  tally.nanoseconds.fetch_add(cost.time.count(), std::memory_order_relaxed);
  if (route == mpi::Reason::served)
    tally.served_nanoseconds.fetch_add(cost.time.count(), std::memory_order_relaxed);
}

void record_own_work(std::string_view name, FunctionRef<void()> call) {
  const auto began = std::chrono::steady_clock::now();
  call();
  const auto elapsed = std::chrono::steady_clock::now() - began;
  try {
    const std::scoped_lock lock{own_work().mutex};
    auto& [calls, time] = own_work().by_name[name];
    ++calls;
    time += elapsed;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the call itself is done.
  }
}

void print_report() try {
  ReportText text;
  for (std::size_t function = 0; function < tallies.size(); ++function) {
    text.take(function_names[function], tallies[function]);
  }
  for (const auto& [name, cost] : std::exchange(own_work().by_name, {})) {
    text.add_cost(name, cost.first, 0, cost.second);
    text.served_time += cost.second;
  }
  if (text.totals.empty())
    text.totals = "allfold: rank 0 called no function that Allfold replaces\n";
  const auto [calls, traffic] = engine::take_savings();
  if (calls != 0) {
    text.details += fmt::format(
        "allfold: compressed calls={} bytes={} sent={} saved={}\n", calls, traffic.plain,
        traffic.sent, narrow<std::int64_t>(traffic.plain) - narrow<std::int64_t>(traffic.sent));
  }
  if (text.all_time.count() > 0) {
    text.costs += fmt::format("allfold: {:.1f}% of the {:.6f} seconds in these calls was served\n",
                              100 * (text.served_time / text.all_time), text.all_time.count());
  }
  fmt::print(stderr, "{}{}{}", text.totals, text.details, text.costs);
  if (const std::optional<std::string>& path = settings().report_json) {
    write_json(
        *path,
        fmt::format("{{\n  \"format\": {},\n  \"functions\": {{\n{}\n  }},\n"
                    "  \"seconds\": {:.9f},\n  \"served_seconds\": {:.9f},\n"
                    "  \"compressed\": {{\"calls\": {}, \"bytes\": {}, \"sent\": {}}}\n}}\n",
                    report_format, fmt::join(text.json_functions, ",\n"), text.all_time.count(),
                    text.served_time.count(), calls, traffic.plain, traffic.sent));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "allfold: cannot make the report: %s\n", error.what());
}

}  // namespace allfold::preload
