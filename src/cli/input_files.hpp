#pragma once

#include <memory>
#include <optional>

#include "cli/arguments.hpp"
#include "io/cells.hpp"
#include "io/reader.hpp"
#include "io/spool.hpp"
#include "io/tiles.hpp"

namespace allfold::cli {

/// Opens an array that will be read from its start to its end.
std::unique_ptr<io::ArrayReader> open_input(const std::string& path, const InputOptions& options);

/// What a set of files has. Of two sets together, each number is the larger one.
struct InputSurvey {
  std::size_t has_c_order = 0;
  std::size_t has_fortran_order = 0;
  std::size_t has_float64 = 0;
  std::size_t has_gaps = 0;  ///< Whether a cell may be missing.
  std::size_t most_layers = 0;
  io::Shape chunk;  ///< Zeros, if no file has chunks.
};

/// One rank's share of the files, for one variable. Only a few are kept open, so there may be any
/// number of them. A file is a stack of layers along the folded axis, or without one a single
/// layer.
class InputFiles {
 public:
  static constexpr std::size_t most_kept_open = 32;

  /// Opens the very first file. Each file of the share must then be checked, in order.
  InputFiles(const ReduceOptions& options, const std::optional<std::string>& variable, int rank,
             int ranks);

  /// Checks that the file has the cells of the very first one, in a like type.
  void check(std::size_t position);

  /// The first file's array, whose arrangement all cells are given in.
  [[nodiscard]] const io::ArrayInfo& first() const { return first_; }
  [[nodiscard]] const io::Shape& first_chunk() const { return first_chunk_; }
  [[nodiscard]] const std::optional<io::Cells>& first_fill() const { return first_fill_; }
  [[nodiscard]] std::optional<std::size_t> folded_axis() const { return folded_axis_; }
  [[nodiscard]] const InputSurvey& survey() const { return survey_; }
  /// The positions of this rank's files. No rank has more than rank 0.
  [[nodiscard]] std::size_t begin() const { return begin_; }
  [[nodiscard]] std::size_t end() const { return end_; }
  [[nodiscard]] std::size_t layers_of(std::size_t position) const;

  /// Says what shape the boxes of `read` have, and whether it was chosen for files of both orders.
  void expect_boxes(io::Shape shape, bool mixes_orders);
  /// Gives the box's layers one after another, in the file's own type. The cells are the caller's
  /// until the next call.
  io::Cells& read(std::size_t position, const io::Box& box);
  /// Which cells of the last read have the given fill value, or their own file's.
  [[nodiscard]] const io::Mask& missing() const { return missing_; }
  /// Checking and reading leave a file open, so that other variables find it so. This closes it,
  /// unless `is_needed_again` and there is room.
  void leave(std::size_t position, bool is_needed_again);
  /// Gives back memory, open files and temporary space, until the next read.
  void rest();

 private:
  struct Input {
    io::ArrayInfo array;
    io::Alignment alignment;
    std::optional<io::Cells> given_fill;
    std::unique_ptr<io::ArrayReader> reader;  ///< If it is kept.
    bool is_spooled = false;
  };

  void require_like_first(std::size_t position, const Input& input) const;
  [[nodiscard]] std::unique_ptr<io::ArrayReader> open(std::size_t position) const;
  /// Turns to a temporary copy, if the boxes would make the reader decode its cells many times.
  void spool_if_unsuited(Input& input);
  void arrange(const Input& input, const io::Box& source, const io::Box& box);

  std::span<const std::string> paths_;
  InputOptions reading_;
  std::unique_ptr<io::ArrayReader> model_;  ///< Until all files are checked.
  io::ArrayInfo first_;
  io::Shape first_chunk_;
  std::optional<io::Cells> first_fill_;
  std::optional<std::size_t> folded_axis_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::vector<Input> files_;  ///< From `begin_` on.
  InputSurvey survey_;
  io::Shape box_shape_;
  bool mixes_orders_ = false;
  std::shared_ptr<io::SpoolFile> spool_;
  io::Cells cells_;
  io::Cells spare_;
  io::Mask missing_;
};

}  // namespace allfold::cli
