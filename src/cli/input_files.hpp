#pragma once

#include <optional>

#include "cli/arguments.hpp"
#include "io/cells.hpp"
#include "io/reader.hpp"
#include "io/tiles.hpp"

namespace allfold::cli {

/// One rank's share of the files. None is kept open, so there may be any number of them.
class InputFiles {
 public:
  /// Checks that each file of the share has the type and shape of the very first file.
  InputFiles(const ReduceOptions& options, int rank, int ranks);

  /// The first file's array, whose order all cells are given in.
  [[nodiscard]] const io::ArrayInfo& first() const { return first_; }
  [[nodiscard]] io::Orders orders() const { return orders_; }
  /// The positions of this rank's files. No rank has more than rank 0.
  [[nodiscard]] std::size_t begin() const { return begin_; }
  [[nodiscard]] std::size_t end() const { return end_; }

  /// The cells are the caller's until the next call.
  io::Cells& read(std::size_t position, const io::Box& box);

 private:
  [[nodiscard]] std::unique_ptr<io::ArrayReader> open(std::size_t position) const;

  std::span<const std::string> paths_;
  std::optional<io::Dtype> raw_;
  io::ArrayInfo first_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  io::Orders orders_;
  io::Cells cells_;
  io::Cells spare_;
};

}  // namespace allfold::cli
