#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cli/arguments.hpp"
#include "cli/fold.hpp"
#include "io/writer.hpp"

namespace allfold::cli {

/// The files that rank 0 writes, and the value that marks their missing cells. No other cell gets
/// that value.
class FoldOutputs {
 public:
  FoldOutputs(const ReduceOptions& options, io::ArrayInfo array, const FoldPlan& plan);

  /// Marks the result's missing cells, and stores it.
  void write(const io::Box& box, FoldResult& result);
  /// Whether a real cell had the fill value of a file that can name another. Then `start_again`.
  [[nodiscard]] bool needs_another_fill() const { return needs_another_fill_; }
  /// Forgets all that was written.
  void start_again();
  void publish();

 private:
  void create_files();
  void keep_off_fill(FoldResult& result, const io::Cells& fill);

  const ReduceOptions& options_;
  io::ArrayInfo array_;
  std::string method_;
  std::optional<io::Cells> fill_;
  /// What readers take for missing in a netCDF file that names no fill value.
  std::optional<io::Cells> implied_fill_;
  std::vector<io::Cells> other_fills_;
  bool needs_another_fill_ = false;
  io::Mask taken_for_missing_;
  std::unique_ptr<io::ArrayWriter> values_;
  std::unique_ptr<io::ArrayWriter> indices_;
};

}  // namespace allfold::cli
