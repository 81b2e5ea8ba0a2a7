#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

#include "io/file.hpp"

namespace allfold::cli {

/// One line on a terminal, erased at the end. If `terminal` is not open, it shows nothing.
class ProgressBar {
 public:
  ProgressBar(io::File terminal, std::size_t steps);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void step();

 private:
  using Clock = std::chrono::steady_clock;

  void show(std::string_view line) const;

  io::File terminal_;
  std::size_t steps_;
  std::size_t done_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_ = start_;
};

}  // namespace allfold::cli
