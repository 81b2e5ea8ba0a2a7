#pragma once

namespace allfold {

/// What a collective may be asked for. All ranks must pass the same options.
struct Options {
  /// A float or double sum whose bits depend on neither rank order, node layout nor algorithm.
  bool reproducible = false;

  friend bool operator==(const Options&, const Options&) = default;
};

}  // namespace allfold
