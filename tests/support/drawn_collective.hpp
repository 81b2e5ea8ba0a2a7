#pragma once

#include <string>
#include <vector>

#include "allfold/op.hpp"
#include "allfold/options.hpp"
#include "core/collective.hpp"

namespace allfold::testing {

/// One rank's part in a collective on doubles, drawn from the whole product of features. All ranks
/// make one from the same seed, and each lays its data out in its own way.
class DrawnCollective {
 public:
  /// A buffer. Its numbers lie `stride` apart, between others that no call may change.
  struct Side {
    bool is_significant = false;
    std::size_t stride = 1;
    std::vector<std::size_t> counts;  ///< One for each rank if it is divided, or else one.
    std::vector<std::ptrdiff_t> starts;
    std::vector<double> cells;

    double* data() { return cells.data() + 1; }
  };

  DrawnCollective(std::uint64_t seed, int rank, int ranks);

  /// Whether the manual says that such a call is refused.
  [[nodiscard]] bool must_be_refused() const;
  /// Writes the input, which differs in each `round`, and spoils the output.
  void fill(int round);
  [[nodiscard]] bool is_right() const;
  [[nodiscard]] std::string description() const;

  Collective kind;
  Timing timing;
  int root = 0;
  bool varies;
  bool in_place;  ///< On this rank. The side that MPI_IN_PLACE stands for is then insignificant.
  BuiltinOp op;
  bool averages;
  Options options;
  Side send;
  Side receive;

 private:
  [[nodiscard]] std::size_t count_between(int from, int to) const;
  [[nodiscard]] double input(int from, int to, std::size_t index) const;
  [[nodiscard]] double result(int from, std::size_t index) const;

  std::uint64_t seed_;
  int rank_;
  int ranks_;
  std::size_t count_;
  int round_ = 0;
  std::vector<double> send_before_;
  std::vector<double> receive_before_;
};

}  // namespace allfold::testing
