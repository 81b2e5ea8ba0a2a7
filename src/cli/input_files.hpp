#pragma once

#include <map>
#include <optional>

#include "cli/arguments.hpp"
#include "io/cells.hpp"
#include "io/reader.hpp"
#include "io/tiles.hpp"

namespace allfold::cli {

std::unique_ptr<io::ArrayReader> open_input(const std::string& path, const InputOptions& options);

/// One rank's share of the files. Only a few are kept open, so there may be any number of them.
class InputFiles {
 public:
  /// Checks that each file of the share has the cells of the very first file, in its type.
  InputFiles(const ReduceOptions& options, int rank, int ranks);

  /// The first file's array, whose arrangement all cells are given in.
  [[nodiscard]] const io::ArrayInfo& first() const { return first_; }
  [[nodiscard]] io::Orders orders() const { return orders_; }
  /// The positions of this rank's files. No rank has more than rank 0.
  [[nodiscard]] std::size_t begin() const { return begin_; }
  [[nodiscard]] std::size_t end() const { return end_; }

  [[nodiscard]] const std::optional<io::Cells>& given_fill() const { return given_fill_; }
  [[nodiscard]] const std::optional<io::Cells>& first_fill() const { return first_fill_; }
  /// Whether any of this rank's files may have missing cells.
  [[nodiscard]] bool has_gaps() const { return has_gaps_; }

  /// The cells are the caller's until the next call.
  io::Cells& read(std::size_t position, const io::Box& box);
  /// Which cells of the last read have the given fill value, or their own file's.
  [[nodiscard]] const io::Mask& missing() const { return missing_; }

 private:
  void require_like_first(std::size_t position, const io::ArrayInfo& array) const;

  std::span<const std::string> paths_;
  InputOptions reading_;
  io::ArrayInfo first_;
  std::optional<io::Cells> given_fill_;
  std::optional<io::Cells> first_fill_;
  std::map<std::size_t, std::unique_ptr<io::ArrayReader>> kept_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  io::Orders orders_;
  std::vector<io::Alignment> alignments_;  ///< From `begin_` on.
  bool has_gaps_ = false;
  io::Cells cells_;
  io::Cells spare_;
  io::Mask missing_;
};

}  // namespace allfold::cli
