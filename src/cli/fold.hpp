#pragma once

#include <cstdint>
#include <vector>

#include "cli/arguments.hpp"
#include "cli/fold_plan.hpp"
#include "cli/world.hpp"

namespace allfold::cli {

struct FoldResult {
  io::Cells values;
  io::Cells indices;  ///< For minloc and maxloc only.
  io::Mask missing;   ///< The cells that no file has. Empty if no file can lack any.
};

/// Folds one tile at a time: `start`, `add` for each of this rank's files, `merge`, `finish`.
class Fold {
 public:
  /// Throws if there is a bound that the plan cannot use. Unless `has_gaps`, no cell is missing.
  Fold(FoldPlan plan, const BoundOptions& bound, bool has_gaps);

  [[nodiscard]] const FoldPlan& plan() const { return plan_; }

  void start(Count cells);
  /// Takes in one or more layers, each of the tile's size, and leaves other content in them. The
  /// first is at `position` among the layers of all files.
  void add(io::Cells& cells, const io::Mask& missing, std::size_t position);
  /// Collective. Rank 0 gets the total of all `layers`.
  void merge(World& world, std::size_t layers);
  /// The result of all `layers`, which lasts until the next call.
  FoldResult& finish(std::size_t layers);

 private:
  [[nodiscard]] std::span<double> real_totals();
  /// The cells as the op takes them: for minloc and maxloc, each beside an index.
  std::span<const std::byte> operand(const io::Cells& cells, const io::Mask& missing,
                                     std::int64_t position);
  void merge_compressed(World& world, std::size_t layers);
  /// Gives the least number of files that any cell has, of the cells that some file has.
  std::size_t merge_counts_compressed(World& world, std::size_t layers);
  void split_total();

  FoldPlan plan_;
  BoundOptions bound_;
  bool has_gaps_;
  Count count_;
  std::vector<std::byte> total_;
  std::vector<double> means_;  ///< For a spread, whose totals are squared distances from them.
  std::vector<std::uint32_t> present_;  ///< With gaps: how many layers have each cell.
  io::Mask missing_;
  std::vector<std::byte> pairs_;
  io::Cells spare_;
  FoldResult result_;
};

}  // namespace allfold::cli
