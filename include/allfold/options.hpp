#pragma once

#include <optional>

struct CUstream_st;  // NOLINT(readability-identifier-naming): cudaStream_t points to one.

namespace allfold {

/// What a collective may be asked for. All ranks must pass the same options, except for
/// `threads` and `stream`.
struct Options {
  /// A float or double sum whose bits depend on neither rank order, node layout nor algorithm.
  bool reproducible = false;

  /// Compresses floats on their way. Each result is within this absolute bound, end to end; 0 is
  /// lossless.
  std::optional<double> error_bound;

  /// With `error_bound`: a value that marks missing data. It travels exactly, and an element that
  /// has it on any rank has it in the result.
  std::optional<double> fill;

  /// With `error_bound`: how many threads of this rank compress.
  int threads = 1;

  /// The call comes after the work on this CUDA stream. Null is the default stream.
  CUstream_st* stream = nullptr;

  friend bool operator==(const Options&, const Options&) = default;
};

}  // namespace allfold
