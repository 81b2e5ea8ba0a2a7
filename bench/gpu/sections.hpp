#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "core/function_ref.hpp"
#include "core/sizes.hpp"

namespace allfold::gpu_bench {

struct Scale {
  Bytes kernel_size;
  Bytes message_size;
  int samples;
  bool is_smoke;
};

/// Each prints one table, and throws at a wrong result. Only the last is collective.
void time_kernels(const Scale& scale);
void time_codec(const Scale& scale);
void time_graph(const Scale& scale);
void time_allreduce(const Scale& scale);

inline int missed_targets = 0;

/// The words that follow a figure and its target.
inline const char* verdict(double figure, double target) {
  if (figure >= target) return "";
  ++missed_targets;
  return "  missed";
}

inline double seconds_of(FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

/// The median of what `sample` gives, after one call that warms up.
inline double median_of(const Scale& scale, FunctionRef<double()> sample) {
  sample();
  std::vector<double> values(scale.samples);
  std::ranges::generate(values, sample);
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace allfold::gpu_bench
