#include "cli/bench/timing.hpp"

#include <mpi.h>

#include <algorithm>
#include <array>

#include "cli/ranks/agreement.hpp"
#include "core/error.hpp"

namespace allfold::cli::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

class Sampler {
 public:
  struct Sample {
    double seconds_per_call;
    double elapsed;
  };

  Sampler(Contest& contest, std::string_view label) : contest_{contest}, label_{label} {}

  Sample take(Side side, std::size_t repeats) {
    constexpr std::size_t seed_step = 20011;
    const auto began = Clock::now();
    Seconds timed{};
    std::size_t calls = 0;
    bool right = true;
    for (std::size_t repeat = 0; repeat < repeats; ++repeat) {
      contest_.prepare(side, seed_ += seed_step);
      const auto before = Clock::now();
      calls += contest_.run(side);
      timed += Clock::now() - before;
      right &= contest_.result_is_right();
    }
    std::array slowest{timed.count() / static_cast<double>(calls),
                       Seconds{Clock::now() - began}.count(), right ? 0.0 : 1.0};
    PMPI_Allreduce(MPI_IN_PLACE, slowest.data(), slowest.size(), MPI_DOUBLE, MPI_MAX,
                   MPI_COMM_WORLD);
    if (slowest[2] != 0) all_or_none([&] { refuse_result(side); });
    return {slowest[0], slowest[1]};
  }

 private:
  [[noreturn]] void refuse_result(Side side) const {
    fail(ErrorCode::mpi, "bench: {} gave a wrong result for {}",
         side == Side::mpi ? "the underlying MPI" : "Allfold", label_);
  }

  Contest& contest_;
  std::string_view label_;
  std::size_t seed_ = 0;
};

}  // namespace

Timing time_contest(Contest& contest, std::string_view label, Seconds budget) {
  constexpr double most_samples = 21;
  constexpr double least_samples = 5;
  Sampler sampler{contest, label};
  const auto time_of_pair = [&] {
    const double first = sampler.take(Side::mpi, 1).elapsed;
    return first + sampler.take(Side::allfold, 1).elapsed;
  };
  double pair = time_of_pair();  // Warms up, and for a long call is estimate enough.
  if (pair < budget.count()) pair = time_of_pair();
  const double affordable = budget.count() / pair;
  const auto samples =
      static_cast<std::size_t>(std::clamp(affordable, least_samples, most_samples));
  const auto repeats = static_cast<std::size_t>(std::max(1.0, affordable / most_samples));

  std::vector<double> mpi;
  std::vector<double> allfold;
  std::vector<double> ratios;
  for (std::size_t sample = 0; sample < samples; ++sample) {
    mpi.push_back(sampler.take(Side::mpi, repeats).seconds_per_call);
    allfold.push_back(sampler.take(Side::allfold, repeats).seconds_per_call);
    ratios.push_back(mpi.back() / allfold.back());
  }
  return {median(mpi), median(allfold), median(ratios)};
}

double time_alone(FunctionRef<void()> call) {
  constexpr std::chrono::milliseconds budget{80};
  constexpr std::size_t least_samples = 5;
  constexpr std::size_t most_samples = 1001;
  call();  // Warms up.
  std::vector<double> samples;
  const auto end = Clock::now() + budget;
  while (samples.size() < least_samples || (samples.size() < most_samples && Clock::now() < end)) {
    const auto before = Clock::now();
    call();
    samples.push_back(Seconds{Clock::now() - before}.count());
  }
  return median(samples);
}

}  // namespace allfold::cli::bench
