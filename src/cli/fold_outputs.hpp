#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cli/arguments.hpp"
#include "cli/fold.hpp"
#include "io/writer.hpp"

namespace allfold::cli {

/// The files that rank 0 writes, and the values that mark their missing cells. No other cell gets
/// its array's value.
class FoldOutputs {
 public:
  struct Array {
    io::ResultVariable variable;  ///< Without a source, if the inputs are not netCDF.
    std::optional<std::size_t> folded_axis;
    /// What readers take for missing in a netCDF file that names no fill value.
    std::optional<io::Cells> implied_fill = {};
    std::vector<io::Cells> other_fills = {};
  };

  /// `copied` are the variables that a netCDF result takes from the first file.
  FoldOutputs(const ReduceOptions& options, FoldOp op, std::vector<Array> arrays,
              std::vector<std::string> copied);

  /// Marks the result's missing cells, and stores it in the array of that number, which never
  /// falls.
  void write(std::size_t number, const io::Box& box, FoldResult& result);
  /// Whether a real cell had the fill value of a file that can name another. Then `start_again`.
  [[nodiscard]] bool needs_another_fill() const { return needs_another_fill_; }
  /// Forgets all that was written, and turns to the first array.
  void start_again();
  void publish();

 private:
  [[nodiscard]] std::unique_ptr<io::ArrayWriter> create(const std::string& path,
                                                        bool is_index) const;
  void create_files();
  void store(io::ArrayWriter& writer, const std::string& path, io::Box box,
             const io::Cells& cells) const;
  void keep_off_fill(FoldResult& result, const io::Cells& fill);

  const ReduceOptions& options_;
  FoldOp op_;
  std::vector<Array> arrays_;
  std::vector<std::string> copied_;
  std::size_t current_ = 0;
  bool needs_another_fill_ = false;
  io::Mask taken_for_missing_;
  std::unique_ptr<io::ArrayWriter> values_;
  std::unique_ptr<io::ArrayWriter> indices_;
};

}  // namespace allfold::cli
