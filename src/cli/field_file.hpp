#pragma once

#include "cli/arguments.hpp"
#include "core/function_ref.hpp"
#include "io/reader.hpp"
#include "io/tiles.hpp"

namespace allfold::cli {

/// Cuts an array into boxes that follow each other in its own order.
io::Tiling tiles_in_order(const io::ArrayInfo& array);

/// An input of a type that can be compressed, with one fill value for all its missing cells.
class FieldFile {
 public:
  FieldFile(const std::string& path, const InputOptions& options);

  [[nodiscard]] const io::ArrayInfo& info() const { return reader_->info(); }
  [[nodiscard]] const io::Tiling& tiles() const { return tiles_; }
  [[nodiscard]] std::optional<double> fill() const;

  /// The cells last until the next call.
  const io::Cells& read(std::size_t tile);
  /// A relative bound takes a pass over the file, and calls `step` for each tile.
  double absolute_bound(const BoundOptions& options, FunctionRef<void()> step);

 private:
  std::unique_ptr<io::ArrayReader> reader_;
  io::Tiling tiles_;
  std::optional<io::Cells> given_fill_;
  io::Cells cells_;
  io::Mask missing_;
};

}  // namespace allfold::cli
