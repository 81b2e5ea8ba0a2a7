#pragma once

struct CUstream_st;  // NOLINT(readability-identifier-naming): cudaStream_t points to one.

namespace allfold {

/// What a collective may be asked for. All ranks must pass the same options, except for `stream`.
struct Options {
  /// A float or double sum whose bits depend on neither rank order, node layout nor algorithm.
  bool reproducible = false;

  /// The call comes after the work on this CUDA stream. Null is the default stream.
  CUstream_st* stream = nullptr;

  friend bool operator==(const Options&, const Options&) = default;
};

}  // namespace allfold
