#pragma once

#include <memory>

#include "cli/arguments.hpp"
#include "cli/bench/workload.hpp"
#include "io/cells.hpp"

namespace allfold::cli::bench {

/// The user's array, as the input of several ranks. Each starts at another place in it.
class Field {
 public:
  /// Takes at most `max_size` bytes from the start of the file.
  explicit Field(const BenchOptions& options);

  [[nodiscard]] Scalar type() const { return cells_.type(); }
  [[nodiscard]] std::size_t count() const { return values_.size(); }
  [[nodiscard]] std::size_t size() const { return cells_.bytes().size(); }
  [[nodiscard]] double bound() const { return bound_; }
  [[nodiscard]] std::optional<double> fill() const { return fill_; }

  [[nodiscard]] Pattern input(int rank, int ranks) const;
  /// Judges the sum of the inputs of ranks `first` to `last`. It must not outlive the field.
  [[nodiscard]] Judge judge(int first, int last, int ranks) const;

 private:
  [[nodiscard]] std::size_t start_of(int rank, int ranks) const { return count() * rank / ranks; }
  [[nodiscard]] bool is_right(double result, std::span<const std::size_t> terms, Side side) const;

  io::Cells cells_;
  std::vector<double> values_;
  double bound_ = 0;
  std::optional<double> fill_;
  double epsilon_ = 0;
  double largest_ = 0;
};

/// Sums of a field of float32 or float64. It must not outlive the field.
Workload workload_of(const Field& field, int ranks);

}  // namespace allfold::cli::bench
