#pragma once

#include <mpi.h>

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cli/bench/contest.hpp"

namespace allfold::cli::bench {

/// An endless array of items that repeats.
class Pattern {
 public:
  /// Too long for a branch predictor.
  static constexpr std::size_t period = 262139;

  explicit Pattern(std::vector<std::byte> one_period, std::size_t items = period)
      : bytes_{std::move(one_period)}, items_{items} {}

  /// Fills `to` with the items from number `first` on.
  void write(std::size_t first, std::span<std::byte> to) const;
  [[nodiscard]] bool matches(std::size_t first, std::span<const std::byte> data) const;

 private:
  std::vector<std::byte> bytes_;
  std::size_t items_;
};

/// Tells whether a side's results are right, from item number `first` on.
using Judge = std::function<bool(std::size_t first, std::span<const std::byte> results, Side side)>;

/// A type and an op, with each rank's inputs.
struct Workload {
  std::string name;
  MPI_Datatype type;
  MPI_Op op;
  std::size_t extent;
  std::function<Pattern(int rank)> input;
  /// For the inputs of ranks `first` to `last`, combined.
  std::function<Judge(int first, int last)> judge;
};

/// Such as "float sum". Its inputs are random, and its results exact in any order.
const Workload& workload_named(std::string_view name);

}  // namespace allfold::cli::bench
