#pragma once

#include <cstdint>
#include <vector>

#include "allfold/allfold.hpp"
#include "cli/arguments.hpp"
#include "cli/fold_plan.hpp"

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
  /// Takes in the cells of the file at `position`, and leaves other content in them.
  void add(io::Cells& cells, const io::Mask& missing, std::size_t position);
  /// Collective. Rank 0 gets the total of `file_count` files.
  void merge(Communicator& world, std::size_t file_count);
  /// The result of `file_count` files, which lasts until the next call.
  FoldResult& finish(std::size_t file_count);

 private:
  [[nodiscard]] AnyType item_type() const;
  /// The cells as the op takes them: for minloc and maxloc, each beside an index.
  std::span<const std::byte> operand(const io::Cells& cells, const io::Mask& missing,
                                     std::int64_t position);
  void merge_compressed(Communicator& world, std::size_t file_count);
  /// Gives the least number of files that any cell has, of the cells that some file has.
  std::size_t merge_counts_compressed(Communicator& world, std::size_t file_count);
  void split_total();

  FoldPlan plan_;
  BoundOptions bound_;
  bool has_gaps_;
  Count count_;
  std::vector<std::byte> total_;
  std::vector<std::uint32_t> present_;  ///< With gaps: how many files have each cell.
  io::Mask missing_;
  std::vector<std::byte> pairs_;
  io::Cells spare_;
  FoldResult result_;
};

}  // namespace allfold::cli
