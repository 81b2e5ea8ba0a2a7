#pragma once

#include "cli/bench/field.hpp"

namespace allfold::cli::bench {

struct CodecStep {
  const char* name;
  double seconds;
  double ratio;  ///< Of the raw size to that of the buffer that the step reads or writes.
};

struct CodecResult {
  std::size_t bytes;
  double bound;
  int threads;
  std::vector<CodecStep> steps;
};

/// Times the public functions on one rank, checksums included, and checks their results.
CodecResult time_codec(const Field& field, int threads);

}  // namespace allfold::cli::bench
