#include "preload/report.hpp"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <string>

#include "mpi/compression/compressed_call.hpp"

namespace allfold::preload {
namespace {

/// One row for each `mpi::Route`, in its order.
constexpr auto reasons = std::to_array<std::string_view>({
    "served",
    "the communicator had not been used enough to pay for its set-up",
    "an intercommunicator",
    "shared memory or a communicator context could not be had",
    "switched off by ALLFOLD_DISABLE",
    "a nonblocking or persistent call on host memory",
    "the underlying MPI is as fast for this case",
    "the standard does not allow these arguments, so the underlying MPI decides",
    "the window was not made through the drop-in",
});

constinit std::array<std::array<std::atomic<std::uint64_t>, reasons.size()>, function_names.size()>
    counts{};

}  // namespace

void record(Function function, mpi::Route route) {
  counts[static_cast<std::size_t>(function)][static_cast<std::size_t>(route)].fetch_add(
      1, std::memory_order_relaxed);
}

void print_report() {
  std::string totals;
  std::string details;
  for (std::size_t function = 0; function < counts.size(); ++function) {
    const std::uint64_t served = counts[function][0].exchange(0);
    std::uint64_t forwarded = 0;
    for (std::size_t route = 1; route < reasons.size(); ++route) {
      const std::uint64_t calls = counts[function][route].exchange(0);
      if (calls == 0) continue;
      forwarded += calls;
      details += fmt::format("allfold: forwarded {} x {}: {}\n", calls, function_names[function],
                             reasons[route]);
    }
    if (served + forwarded == 0) continue;
    totals += fmt::format("allfold: {} served={} forwarded={}\n", function_names[function], served,
                          forwarded);
  }
  if (totals.empty()) totals = "allfold: rank 0 called no function that Allfold replaces\n";
  if (const auto [calls, traffic] = mpi::compression::take_savings(); calls != 0) {
    details += fmt::format(
        "allfold: compressed calls={} bytes={} sent={} saved={}\n", calls, traffic.plain,
        traffic.sent, narrow<std::int64_t>(traffic.plain) - narrow<std::int64_t>(traffic.sent));
  }
  fmt::print(stderr, "{}{}", totals, details);
}

}  // namespace allfold::preload
