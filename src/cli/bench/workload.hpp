#pragma once

#include <mpi.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace allfold::cli::bench {

/// An endless array of items that repeats with a period too long for a branch predictor.
class Pattern {
 public:
  static constexpr std::size_t period = 262139;

  explicit Pattern(std::vector<std::byte> one_period) : bytes_{std::move(one_period)} {}

  /// Fills `to` with the items from number `first` on.
  void write(std::size_t first, std::span<std::byte> to) const;
  [[nodiscard]] bool matches(std::size_t first, std::span<const std::byte> data) const;

 private:
  std::vector<std::byte> bytes_;
};

/// A type and an op, with random inputs whose results are exact in any order.
struct Workload {
  std::string name;
  MPI_Datatype type;
  MPI_Op op;
  std::size_t extent;
  /// The inputs of ranks `first` to `last`, combined by a plain loop.
  Pattern (*fold)(int first, int last);
};

/// Such as "float sum".
const Workload& workload_named(std::string_view name);

}  // namespace allfold::cli::bench
